"""Ending parts before their time: on a cancellation, a failing rollout, or a host that rejoins or leaves."""

from collections.abc import Callable

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from scheduler import hosts
from scheduler.ledger import stamps
from state_api import jobs, parts, results, standing
from state_api.parts import Status
from state_api.tables import state_results


def cancel(conn: sa.Connection, job_uuid: str) -> None:
    """Hosts that have not begun never will, and those that have are told to stop."""
    stamps.lock(conn)
    if (job := jobs.get(conn, job_uuid)).cancelled:
        return
    if jobs.is_finished(conn, job):
        raise Conflict(f"The job {job.uuid} has already ended.")
    jobs.stop(conn, job, f"Cancelled by {current_cause().actor}.", cancelled=True)
    if job.purpose == jobs.Purpose.NEWCOMER:  # Or each would be given another at once.
        for part in parts.of_job(conn, job.uuid, [Status.PENDING]):
            standing.note_highstate(conn, part.host_uuid, job.uuid, Status.CANCELLED, converged=False)
    if job.rollout:
        tasks.wake(conn, jobs.ROLLOUT, job.uuid)
    spare(conn, job, Status.CANCELLED)
    _end_those(conn, job, Status.CANCELLED, lambda part: part.status in (Status.PENDING, Status.CHECKING))
    hosts.announce_jobs(conn, [part.host_uuid for part in parts.of_job(conn, job.uuid, [Status.RUNNING])])


def spare(conn: sa.Connection, job: Row, status: Status) -> bool:
    """End the parts that have not begun, under the ledger's lock. Returns whether there were any."""
    of = state_results.c
    not_held = of.status.in_((Status.WAITING, Status.PENDING)) & of.gpus.is_(None)
    plain = parts.change_all(
        conn, job.uuid, not_held, status=status, deadline=None, finished_at=clock.now(conn)
    )
    return bool(plain + _end_those(conn, job, status, parts.has_not_begun))


def abandon(conn: sa.Connection, host_uuid: str) -> None:
    """A host that rejoins no longer knows how what it had begun ended."""
    for each in parts.open_for(conn, host_uuid, clock.now(conn)):
        if each.status != Status.PENDING:
            part = parts.get(conn, each.uuid, host_uuid, lock=True)
            results.end(
                conn, jobs.get(conn, each.uuid), part, Status.INTERRUPTED, "The host joined again meanwhile."
            )


def dismiss(conn: sa.Connection, host_uuid: str) -> None:
    """A host is being retired. Call this under the ledger's lock."""
    for job_uuid in parts.unfinished_on(conn, host_uuid):
        part = parts.get(conn, job_uuid, host_uuid, lock=True)
        if part.status in parts.UNFINISHED:
            status = Status.INTERRUPTED if part.status == Status.RUNNING else Status.CANCELLED
            results.end(conn, jobs.get(conn, job_uuid), part, status, "The host was retired.")


def interrupt_all(conn: sa.Connection, why: str) -> None:
    """After a restore. A part that had not begun by the backup may have run since."""
    stamps.lock(conn)
    query = sa.select(state_results.c.job_uuid).where(state_results.c.status.in_(parts.UNFINISHED))
    for job_uuid in conn.scalars(query.distinct()).all():
        jobs.stop(conn, job := jobs.get(conn, job_uuid), why, cancelled=True)
        for part in parts.of_job(conn, job_uuid, parts.UNFINISHED):
            results.end(conn, job, part, Status.INTERRUPTED, why)


def _end_those(conn: sa.Connection, job: Row, status: Status, which: Callable[[Row], bool]) -> int:
    ended = 0
    for seen in filter(which, parts.of_job(conn, job.uuid, parts.ACTIVE)):
        if which(part := parts.get(conn, job.uuid, seen.host_uuid, lock=True)):  # It may just have begun.
            results.end(conn, job, part, status, None)
            ended += 1
    return ended
