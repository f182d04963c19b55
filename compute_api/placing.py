"""Finding hosts for waiting servers, a batch at a time."""

import json
from collections.abc import Sequence
from contextlib import nullcontext

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import builds, queueing, quotas, servers
from compute_api.address_pool import PoolExhausted
from compute_api.queueing import Earmarks, Party
from compute_api.quotas import QuotaExceeded, Sizes
from compute_api.servers import Phase
from compute_api.tables import servers as server_table
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.errors import Unavailable
from rackwright_common.logs import caused_by
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import rpc
from scheduler.decisions import Decision, Explanation, Request
from scheduler.ledger import claims, stamps

_BATCH = 50
_QUEUE_INTERVAL = 2.0  # A server's release wakes the queue. Room can come in other ways too.
_PHASES = sa.select(server_table.c.id, server_table.c.phase).where(
    server_table.c.id.in_(sa.bindparam("ids", expanding=True))
)


class _ClaimLost(Exception):
    pass


def place(run: Run) -> Outcome:
    if run.subject == servers.QUEUE:
        return _serve_queue(run)
    with run.runtime.db.read() as conn:
        parties = queueing.newcomers(conn, _BATCH)
    if not parties:
        return Done()
    is_settled = _settle_all(run, parties, _decide(run, parties))
    return Done() if is_settled and sum(len(party.members) for party in parties) < _BATCH else Again()


def _serve_queue(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        parties = queueing.queued(conn)
    # Once one is refused with nothing left to keep for it, so are all like it that come later.
    barred: dict[str, Decision] = {}
    for start in range(0, len(parties), _BATCH):
        batch = parties[start : start + _BATCH]
        asked = [party for party in batch if _likeness(party) not in barred]
        answers = dict(zip((party.first.id for party in asked), _decide(run, asked), strict=True))
        decisions = [answers.get(party.first.id) or barred[_likeness(party)] for party in batch]
        if not _settle_all(run, batch, decisions):
            return Again()  # Those behind must not get ahead of one whose claim was lost.
        for party, decision in zip(batch, decisions, strict=True):
            if not (decision.placements or decision.earmarks):
                barred[_likeness(party)] = decision
    return Again(_QUEUE_INTERVAL) if parties else Done()


def _likeness(party: Party) -> str:
    return json.dumps([party.first.request, party.least, party.first.failures])


def _decide(run: Run, parties: Sequence[Party]) -> list[Decision]:
    """One that its quota holds back takes no room from the others, and has none kept for it."""
    conf = run.runtime.conf
    with run.runtime.db.read() as conn:
        kept, now = Earmarks(conn), clock.now(conn)
        limits = {
            project: quotas.of(conn, conf, project)
            for project in {party.first.project_id for party in parties}
        }
    requests = [party.request(conf, now, kept) for party in parties]
    refusals = [
        limits[party.first.project_id].refusal(Sizes.of(request).times(request.count))
        for party, request in zip(parties, requests, strict=True)
    ]
    answers = iter(
        _ask(run, parties, [each for each, why in zip(requests, refusals, strict=True) if not why])
    )
    return [_refusal(why) if why else next(answers) for why in refusals]


def _ask(run: Run, parties: Sequence[Party], requests: Sequence[Request]) -> list[Decision]:
    if not requests:
        return []
    run.renew(before_action=rpc.TIMEOUT)
    try:
        return rpc.decide(run.runtime, requests)
    except Unavailable:
        with run.write() as conn:
            for party in parties:
                events.record(
                    conn, servers.subject(party.first), "waiting", "No scheduler answers.", "warning"
                )
        raise


def _refusal(why: str) -> Decision:
    return Decision(placements=(), explanation=Explanation(summary=why, hosts=0, steps=()))


def _settle_all(run: Run, parties: Sequence[Party], decisions: Sequence[Decision]) -> bool:
    """Returns False if any must be decided again at once."""
    with run.runtime.db.read() as conn:
        kept = Earmarks(conn) if parties[0].first.phase == Phase.QUEUED else None
    news = [pair for pair in zip(parties, decisions, strict=True) if not (kept and _is_old_news(*pair, kept))]
    if not news:
        return True
    with run.write() as conn:
        stamps.lock(conn)
        ids = [server.id for party, _ in news for server in party.members]
        phases, as_decided, is_settled = dict(conn.execute(_PHASES, {"ids": ids}).all()), True, True
        for party, decision in news:
            # A hint may name an earlier server, and was decided as if that had been placed.
            is_current = all(phases[server.id] == server.phase for server in party.members)
            if is_current and (as_decided or not party.first.request.get("hints")):
                with caused_by(party.first.request_id):
                    is_done = _settle(conn, run.runtime.conf, party, decision)
            else:
                is_done = False
            as_decided &= is_done or not decision.placements
            is_settled &= is_done
    return is_settled


def _is_old_news(party: Party, decision: Decision, kept: Earmarks) -> bool:
    same_reason = party.first.fault == builds.waiting_because(decision.explanation)
    return not decision.placements and same_reason and kept.of(party.first.uuid) == list(decision.earmarks)


def _settle(conn: sa.Connection, conf: cfg.ConfigOpts, party: Party, decision: Decision) -> bool:
    """Returns False if its claim was lost, or its refusal is not final."""
    if decision.placements:
        try:
            # A single one writes nothing before it knows that it can go ahead.
            with (
                conn.begin_nested()
                if len(party.members) > 1 or servers.is_guest(party.first)
                else nullcontext()
            ):
                _claim(conn, conf, party, decision)
        except _ClaimLost:
            return False
        except (QuotaExceeded, PoolExhausted) as error:
            decision = _refusal(error.message)
        else:
            return True
    # A new host may come for any other request.
    is_futile = decision.is_hopeless and party.first.request.get("host")
    if party.first.phase == Phase.QUEUED or (party.may_wait(clock.now(conn)) and not is_futile):
        builds.enqueue(conn, party, decision)
        return True
    if decision.final:
        builds.refuse(conn, party, decision.explanation)
    return decision.final


def _claim(conn: sa.Connection, conf: cfg.ConfigOpts, party: Party, decision: Decision) -> None:
    if len(party.members) > 1:  # Binding one member's devices revises the host that the next was given too.
        if not all(claims.is_open(conn, each) for each in decision.placements):
            raise _ClaimLost
        unrevised = tuple(each.model_copy(update={"revisions": {}}) for each in decision.placements)
        decision = decision.model_copy(update={"placements": unrevised, "alternates": ()})
    for number, server in enumerate(party.members):
        choices = (*decision.placements[number : number + 1], *decision.alternates)
        choice = next((each for each in choices if claims.is_open(conn, each, server.group_uuid)), None)
        if choices and choice is None:
            raise _ClaimLost
        try:
            if choice:
                with conn.begin_nested() if number >= party.least else nullcontext():
                    builds.begin(conn, conf, server, choice, decision.explanation)
            else:
                builds.drop(conn, server, "there was no room for it.")
        except (QuotaExceeded, PoolExhausted) as error:
            if number < party.least:
                raise
            builds.drop(conn, server, error.message)
