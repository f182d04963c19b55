"""Taking a job through its hosts a few at a time. Each look starts from the rows alone."""

from collections import Counter

import sqlalchemy as sa

from compute_api import draining
from rackwright_common import events
from rackwright_common.auth.caller import NOBODY
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Unavailable, some
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import hosts, rpc
from scheduler.ledger import consumers, stamps
from scheduler.tables import hosts as host_table
from state_api import drift, holds, jobs, parts, results, stopping
from state_api.parts import Status
from state_api.rollout_terms import Terms
from state_api.tables import state_results

_WATCH_SECONDS = 1.0
_IDLE_SECONDS = 5.0
_MOVES_AT_ONCE = 2
_OF = state_results.c


def advance(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        if (job := jobs.find(conn, run.subject)) is None:
            return Done()
        being_drained = parts.of_job(conn, job.uuid, [Status.DRAINING])
    terms = Terms(**job.rollout)
    notes = {part.host_uuid: _drain(run, part, terms) for part in being_drained}
    with run.write() as conn:
        stamps.lock(conn)
        job = jobs.get(conn, job.uuid)
        for part in parts.of_job(conn, job.uuid, [Status.CHECKING]):
            _check_gpus(conn, job, part, run.runtime.conf.state.gpu_timeout)
        if (course := _Course(conn, job, terms)).stop_if_failing():
            return Again()
        for part in parts.of_job(conn, job.uuid, [Status.DRAINING]):
            if consumers.on_host(conn, part.host_uuid):
                parts.change(conn, part, note=notes.get(part.host_uuid))
            else:
                _hand_over(conn, job, [part])
        return course.steer()


def _drain(run: Run, part: Row, terms: Terms) -> str:
    """Returns what is still on the host."""
    run.renew(before_action=2 * rpc.TIMEOUT)
    with run.runtime.db.read() as conn:
        host = hosts.get(conn, part.host_uuid)
    try:
        left = draining.advance(
            run.runtime,
            host,
            draining.Terms(part.admitted_at, terms.drain_cold, _MOVES_AT_ONCE, NOBODY, "--drain-cold"),
        )
    except Unavailable as error:
        return error.message
    lines = (f"{each.name or f'consumer {each.id}'}: {each.why.rstrip('.')}." for each in left)
    return events.storable(" ".join(lines))


def _check_gpus(conn: sa.Connection, job: Row, part: Row, patience: int) -> None:
    if not (lacks := holds.gpus_not_back(conn, part)):
        results.end(conn, job, part, Status.SUCCEEDED, None)
    elif clock.seconds_until(conn, part.admitted_at) <= -patience:
        results.end(
            conn, job, part, Status.FAILED, f"Its GPUs are not all back after the reboot. {' '.join(lacks)}"
        )


def _hand_over(conn: sa.Connection, job: Row, chosen: list[Row]) -> None:
    parts.change_each(conn, chosen, status=Status.PENDING, note=None, deadline=clock.after(conn, job.expiry))
    hosts.announce_jobs(conn, [part.host_uuid for part in chosen])
    tasks.wake(conn, jobs.EXPIRY, after=job.expiry)


class _Course:
    """Who goes next. Only hosts that have had their turn count for or against the rollout."""

    def __init__(self, conn: sa.Connection, job: Row, terms: Terms) -> None:
        self._conn, self._job, self._terms = conn, job, terms
        self._mine = _OF.job_uuid == job.uuid
        query = sa.select(_OF.status, sa.func.count(_OF.admitted_at), sa.func.count()).where(self._mine)
        rows = conn.execute(query.group_by(_OF.status)).all()
        self._admitted = Counter({status: admitted for status, admitted, _ in rows})
        self._total = sum(count for _, _, count in rows)
        self._waiting = sum(count for status, _, count in rows if status == Status.WAITING)
        self._active = sum(self._admitted[status] for status in parts.ACTIVE)

    def stop_if_failing(self) -> bool:
        """No host begins after that, even one that has been drained for it."""
        could_begin = self._waiting or self._admitted[Status.DRAINING] or self._admitted[Status.PENDING]
        if self._job.stopped or not could_begin or not (why := self._why_stop()):
            return False
        if spared := stopping.spare(self._conn, self._job, Status.SKIPPED):
            jobs.stop(self._conn, self._job, why)
        return spared

    def steer(self) -> Outcome:
        conn, job = self._conn, self._job
        if job.purpose == jobs.Purpose.CORRECTION and self._waiting:
            self._waiting -= drift.skip_overtaken(conn, job)
        admitted = self._admit(self._next(self._room())) if self._waiting else 0
        if admitted and self._terms.drains:
            return Again()
        if self._admitted[Status.DRAINING] or self._admitted[Status.CHECKING]:
            return Again(_WATCH_SECONDS)
        if self._waiting:
            return Again(_WATCH_SECONDS if self._terms.batch_wait else _IDLE_SECONDS)
        if job.purpose == jobs.Purpose.DRIFT and not self._active:
            tasks.wake(conn, jobs.DRIFT)
        return Done()

    def _why_stop(self) -> str | None:
        failures = sum(self._admitted[status] for status in parts.FAILURES)
        budget = self._terms.budget(self._total)
        is_canary = self._admitted[Status.SUCCEEDED] < self._terms.canary
        if failures <= (0 if is_canary else budget):
            return None
        names = [
            part.name for part in parts.of_job(self._conn, self._job.uuid, parts.FAILURES) if part.admitted_at
        ]
        where = some(names, 10)
        if is_canary:
            return f"Stopped at the canary, which failed on {where}."
        return f"Stopped, with more failures than the {budget} allowed: {where}."

    def _room(self) -> int:
        room = self._terms.at_once(self._total)
        if (untried := self._terms.canary - self._admitted[Status.SUCCEEDED]) > 0:
            room = min(room, untried)
        if self._terms.batch_wait:
            lately = _OF.finished_at > clock.after(self._conn, -self._terms.batch_wait)
            room -= (
                self._conn.scalar(sa.select(sa.func.count(_OF.admitted_at)).where(self._mine, lately)) or 0
            )
        return room - self._active

    def _next(self, room: int) -> list[Row]:
        """A host that is down is passed over. It may still have its turn, until the job expires."""
        if room <= 0:
            return []
        conn, waiting = self._conn, _OF.status == Status.WAITING
        query = sa.select(_OF.job_uuid, _OF.host_uuid, _OF.zone).where(self._mine, waiting)
        query = query.join(host_table, host_table.c.uuid == _OF.host_uuid)
        query = query.where(host_table.c.up, ~host_table.c.forced_down).order_by(_OF.zone, host_table.c.name)
        if self._active:  # Unless it goes by zone, all have the same one.
            query = query.where(
                _OF.zone
                == conn.scalar(sa.select(_OF.zone).where(self._mine, _OF.status.in_(parts.ACTIVE)).limit(1))
            )
        busy = holds.held(conn) if self._terms.drains else set()
        found = conn.execute(query.limit(room + len(busy))).all()
        if not found and not self._active:
            deadline = clock.after(conn, self._job.expiry)
            if parts.change_all(conn, self._job.uuid, waiting & _OF.deadline.is_(None), deadline=deadline):
                tasks.wake(conn, jobs.EXPIRY, after=self._job.expiry)
        elif found:
            parts.change_all(conn, self._job.uuid, waiting & _OF.deadline.is_not(None), deadline=None)
        return [part for part in found if part.zone == found[0].zone and part.host_uuid not in busy][:room]

    def _admit(self, chosen: list[Row]) -> int:
        conn, terms = self._conn, self._terms
        if not chosen:
            return 0
        parts.change_each(conn, chosen, admitted_at=clock.now(conn))
        if terms.drains:
            for part in chosen:
                holds.begin(conn, self._job, part)
            parts.change_each(
                conn, chosen, status=Status.DRAINING, deadline=clock.after(conn, terms.drain_deadline)
            )
            tasks.wake(conn, jobs.EXPIRY, after=terms.drain_deadline)
        else:
            _hand_over(conn, self._job, chosen)
        return len(chosen)
