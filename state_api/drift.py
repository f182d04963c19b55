"""Scheduled test runs of the highstate, and correcting what they find if the operator wants that."""

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.auth import noauth
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import hosts
from state_api import jobs, parts, standing, targeting
from state_api.invocations import Invocation
from state_api.jobs import Purpose
from state_api.parts import Status
from state_api.rollout_terms import Terms
from state_api.sources import snapshots
from state_api.tables import state_jobs, state_results
from state_api.targeting import Target

_TESTS = Terms(batch="100", max_failures="100%")
_CORRECTIONS = Terms(batch="10%", canary=1)
_TEST_EXPIRY = 600  # A host that has gone down must not put off the corrections for long.
_RETRY_SECONDS = 300
_SUBJECT = events.Subject("site", "drift", "drift")


def watch(run: Run) -> Outcome:
    conf = run.runtime.conf
    if not (interval := conf.state.drift_interval) or noauth.is_on(conf):
        return Done()
    soon = Again(min(interval, _RETRY_SECONDS))
    with run.runtime.db.read() as conn:
        last = jobs.latest(conn, Purpose.DRIFT, Purpose.CORRECTION)
        if (last and not jobs.is_finished(conn, last)) or not (watched := _watched(conn, conf)):
            return soon
        last_test = jobs.latest(conn, Purpose.DRIFT)
        since = last_test.created_at if last_test else min(row.highstate_at for _, row in watched)
        wait = interval + clock.seconds_until(conn, since)
    if last and conf.state.correct_drift and (drifted := _to_correct(last, watched)):
        _correct(run, last, drifted)
    elif wait <= 0:
        _test(run, [host for host, _ in watched])
    return Again(wait) if wait > 0 else soon


def rollout_to_apply(test: Row) -> Terms | None:
    """The pace at which to apply what a test found. A scheduled test's own would let every host fail."""
    return _CORRECTIONS if test.purpose == Purpose.DRIFT else jobs.terms(test)


def skip_overtaken(conn: sa.Connection, correction: Row) -> int:
    """The trees that were tested must not undo what has been asked of a host since. Returns how many."""
    of, part = state_jobs.c, state_results.c
    test = sa.select(sa.func.max(of.id)).where(of.purpose == Purpose.DRIFT, of.id < correction.id)
    newer = (
        sa.select(part.host_uuid)
        .join(state_jobs)
        .where(
            of.id > (conn.scalar(test) or 0),
            of.purpose == Purpose.REQUEST,
            of.function.startswith("state."),
            ~of.test,
        )
    )
    overtaken = set(conn.scalars(newer))
    waiting = parts.of_job(conn, correction.uuid, [Status.WAITING]) if overtaken else []
    if chosen := [each for each in waiting if each.host_uuid in overtaken]:
        ending = {"status": Status.SKIPPED, "deadline": None, "finished_at": clock.now(conn)}
        parts.change_each(conn, chosen, note="It has had a newer job since the test.", **ending)
    return len(chosen)


def _watched(conn: sa.Connection, conf: cfg.ConfigOpts) -> list[tuple[Row, Row]]:
    """The hosts that have had a highstate, are up, and are not being worked on, each with its standing."""
    rows = {uuid: row for uuid, row in standing.histories(conn).items() if row.highstate_at}
    if not rows:
        return []
    coming = parts.awaiting_highstate(conn)
    fleet = (each.host for each in targeting.members(conn, conf, with_grains=False))
    return [
        (host, rows[host.uuid])
        for host in fleet
        if host.uuid in rows and hosts.is_up(host) and host.uuid not in coming
    ]


def _to_correct(last: Row, watched: list[tuple[Row, Row]]) -> list[Row]:
    if last.purpose != Purpose.DRIFT or last.cancelled:
        return []
    return [
        host
        for host, row in watched
        if host.enabled and host.converged and row.drift_job == last.uuid
        if row.drift and not any(each["fails"] for each in row.drift)
    ]


def _correct(run: Run, test: Row, chosen: list[Row]) -> None:
    """With the very trees that were tested."""
    order = jobs.Order(Target.listing(chosen), Invocation("state.apply"), _CORRECTIONS, Purpose.CORRECTION)
    with run.write() as conn:
        jobs.create(conn, run.runtime, order, snapshots.Snapshot.of(test), chosen)


def _test(run: Run, chosen: list[Row]) -> None:
    call = Invocation("state.apply", ["test=True"])
    order = jobs.Order(Target.listing(chosen), call, _TESTS, Purpose.DRIFT, expiry=_TEST_EXPIRY)
    try:
        snapshot = snapshots.take(run.runtime)
        with run.write() as conn:
            jobs.create(conn, run.runtime, order, snapshot, chosen)
    except Conflict as failure:
        with run.write() as conn:
            events.record(conn, _SUBJECT, "not_tested", failure.message, "error")
