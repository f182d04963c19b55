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

_TESTS = Terms(batch="100", max_failures="100%")
_CORRECTIONS = Terms(batch="10%", canary=1)
_TEST_EXPIRY = 600  # A host that has gone down must not put off the corrections for long.
_RETRY_SECONDS = 300


def watch(run: Run) -> Outcome:
    runtime, interval = run.runtime, run.runtime.conf.state.drift_interval
    if not interval or noauth.is_on(runtime.conf):
        return Done()
    with runtime.db.read() as conn:
        last, last_test = (
            jobs.latest(conn, Purpose.DRIFT, Purpose.CORRECTION),
            jobs.latest(conn, Purpose.DRIFT),
        )
        if last and not jobs.is_finished(conn, last):
            return Again(min(interval, _RETRY_SECONDS))
        watched = _watched(conn, runtime.conf)
        if last and last.purpose == Purpose.DRIFT and runtime.conf.state.correct_drift and not last.cancelled:
            drifted = [
                host for host, row in watched if row.drift_job == last.uuid and _can_be_corrected(host, row)
            ]
        else:
            drifted = []
        since = (
            last_test.created_at if last_test else min((row.highstate_at for _, row in watched), default=None)
        )
        wait = (
            interval + clock.seconds_until(conn, since)
            if since and watched
            else min(interval, _RETRY_SECONDS)
        )
    if last and drifted:  # With the very trees that were tested.
        snapshot = snapshots.Snapshot(last.tree_digest, last.pillar_digest, last.options)
        _begin(
            run,
            jobs.Order(_listed(drifted), Invocation("state.apply"), _CORRECTIONS, Purpose.CORRECTION),
            snapshot,
            drifted,
        )
    elif wait <= 0:
        chosen = [host for host, _ in watched]
        test = Invocation("state.apply", ["test=True"])
        try:
            _begin(
                run,
                jobs.Order(_listed(chosen), test, _TESTS, Purpose.DRIFT, expiry=_TEST_EXPIRY),
                snapshots.take(runtime),
                chosen,
            )
        except Conflict as failure:
            with run.write() as conn:
                events.record(
                    conn, events.Subject("site", "drift", "drift"), "not_tested", failure.message, "error"
                )
    return Again(wait if wait > 0 else min(interval, _RETRY_SECONDS))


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


def _can_be_corrected(host: Row, row: Row) -> bool:
    return bool(host.enabled and host.converged and row.drift) and not any(
        each["fails"] for each in row.drift
    )


def _listed(chosen: list[Row]) -> targeting.Target:
    return targeting.Target(",".join(host.name for host in chosen), "list")


def _begin(run: Run, order: jobs.Order, snapshot: snapshots.Snapshot, chosen: list[Row]) -> None:
    with run.write() as conn:
        jobs.create(conn, run.runtime, order, snapshot, chosen)
