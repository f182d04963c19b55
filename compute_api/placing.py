"""Finding hosts for waiting servers, a batch at a time."""

from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import assignments, servers
from compute_api.servers import Phase
from compute_api.tables import servers as server_table
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Unavailable
from rackwright_common.logs import caused_by
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import rpc
from scheduler.decisions import Decision, Request
from scheduler.ledger import stamps

_BATCH = 50
_WAITING = sa.select(server_table).filter_by(phase=Phase.SCHEDULING).order_by(server_table.c.id)


def place(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        waiting = conn.execute(_WAITING.limit(_BATCH)).all()
    if not waiting:
        return Done()
    run.renew(before_action=rpc.TIMEOUT)
    try:
        decisions = rpc.decide(run.runtime, [Request.model_validate(server.request) for server in waiting])
    except Unavailable:
        with run.write() as conn:
            for server in waiting:
                events.record(conn, servers.subject(server), "waiting", "No scheduler answers.", "warning")
        raise
    with run.write() as conn:
        stamps.lock(conn)
        in_batch = server_table.c.id.in_([server.id for server in waiting])
        still_waiting = set(conn.scalars(_WAITING.with_only_columns(server_table.c.id).where(in_batch)))
        as_decided = True
        for server, decision in zip(waiting, decisions, strict=True):
            # A hint may name an earlier server, and was decided as if that had been placed.
            if server.id in still_waiting and (as_decided or not server.request.get("hints")):
                with caused_by(server.request_id):
                    as_decided &= _settle(conn, server, decision, run.runtime.conf)
            else:
                as_decided = False
    all_settled = as_decided and all(decision.placements or decision.final for decision in decisions)
    return Done() if all_settled and len(waiting) < _BATCH else Again()


def _settle(conn: sa.Connection, server: Row, decision: Decision, conf: cfg.ConfigOpts) -> bool:
    """A server whose choices were all taken, or whose refusal is not final, stays for the next round.

    Returns False if its claim was lost.
    """
    for choice in (*decision.placements, *decision.alternates):
        if assignments.assign(conn, conf, server, choice):
            where: dict[str, Any] = {
                "host_uuid": choice.host_uuid,
                "host_name": choice.host_name,
                "zone": choice.zone,
            }
            servers.move(
                conn,
                server,
                Phase.SPAWNING,
                decision.explanation.of(choice),
                timeout=conf.instance_build_timeout,
                **where,
            )
            return True
    if not decision.placements and decision.final:
        if miss := decision.explanation.nearest_miss:  # Only admins see events, and so the host's name.
            events.record(conn, servers.subject(server), "nearest_miss", str(miss))
        servers.move(conn, server, Phase.ERROR, decision.explanation.summary)
    return not decision.placements
