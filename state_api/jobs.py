"""Jobs, and each host's part in one."""

import fnmatch
import uuid
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound, did_you_mean
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from scheduler import hosts
from scheduler.ledger import stamps
from scheduler.tables import hosts as host_table
from state_api.tables import state_jobs, state_results

EXPIRY = "state.expiry"
_TIME_TO_REPORT = 120  # After job_timeout, at which the host stops the run itself.


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # The agent stopped during the run, and does not repeat it.
    EXPIRED = "expired"  # The host never began.
    LOST = "lost"  # The host began and has not reported. A late result is still taken.


UNFINISHED = (Status.PENDING, Status.RUNNING)
_SUMMARY = sa.select(
    *(column for column in state_results.c if column.name != "states"), host_table.c.name, host_table.c.up
).join(host_table)


def _targeted(conn: sa.Connection, target: str) -> tuple[list[str], list[str]]:
    """The uuids of the hosts to run on, and the names of those that a glob skips as not enabled."""
    fleet = hosts.everyone(conn)
    matches = [host for host in fleet if fnmatch.fnmatchcase(host.name, target)]
    skipped = sorted(host.name for host in matches if not host.enabled and host.name != target)
    matched = [host.uuid for host in matches if host.enabled or host.name == target]
    if skipped and not matched:
        raise Invalid(
            f"target: {target} matches only hosts that are not enabled, such as {skipped[0]}. "
            "Enable it, or name it exactly."
        )
    if not matched:
        hint = did_you_mean(target, (host.name for host in fleet))
        raise Invalid(f"target: {target} matches none of the {len(fleet)} hosts.{hint}")
    return matched, skipped


def create(
    conn: sa.Connection, conf: cfg.ConfigOpts, target: str, sls: Sequence[str], test: bool, tree_digest: str
) -> tuple[Row, list[str]]:
    """The job, and the names of the hosts that were skipped."""
    stamps.lock(conn)
    matched, skipped = _targeted(conn, target)
    new = str(uuid.uuid4())
    job = {"uuid": new, "target": target, "sls": list(sls), "test": test, "tree_digest": tree_digest}
    conn.execute(
        state_jobs.insert(), job | {"user_name": current_cause().actor, "created_at": clock.now(conn)}
    )
    waiting = {
        "status": Status.PENDING,
        "deadline": clock.after(conn, conf.state.job_expiry),
        "total": 0,
        "changed": 0,
        "failed": 0,
    }
    conn.execute(
        state_results.insert(), [{"job_uuid": new, "host_uuid": host, **waiting} for host in matched]
    )
    hosts.announce_work(conn, matched)
    what = (
        f"{'Test' if test else 'Apply'} {', '.join(sls) or 'top.sls'} on {target} ({len(matched)} matched)."
    )
    events.record(conn, events.Subject("job", new, None), "created", what)
    tasks.wake(conn, EXPIRY)
    return get(conn, new), skipped


def get(conn: sa.Connection, job_uuid: str) -> Row:
    if job := conn.execute(sa.select(state_jobs).filter_by(uuid=job_uuid)).first():
        return job
    raise NotFound(f"There is no job {job_uuid}.")


def page(conn: sa.Connection, window: pages.Window) -> pages.Page:
    return pages.fetch(conn, sa.select(state_jobs), window, state_jobs.c.uuid, newest_first=True)


def summaries(conn: sa.Connection, job_uuid: str) -> list[Row]:
    return list(
        conn.execute(_SUMMARY.where(state_results.c.job_uuid == job_uuid).order_by(host_table.c.name))
    )


def result(conn: sa.Connection, job_uuid: str, host_uuid: str, *, lock: bool = False) -> Row:
    query = sa.select(state_results).where(_part(job_uuid, host_uuid))
    if found := conn.execute(query.with_for_update() if lock else query).first():
        return found
    raise NotFound(f"This host has no part in a job {job_uuid}.")


def open_for(conn: sa.Connection, host_uuid: str) -> list[Row]:
    """The jobs that still want a result from the host, oldest first."""
    query = sa.select(state_jobs, state_results.c.status).join(state_results)
    mine = state_results.c.host_uuid == host_uuid, state_results.c.status.in_([*UNFINISHED, Status.LOST])
    return list(conn.execute(query.where(*mine).order_by(state_jobs.c.id)))


def start(conn: sa.Connection, conf: cfg.ConfigOpts, job_uuid: str, host_uuid: str) -> None:
    part = result(conn, job_uuid, host_uuid, lock=True)
    if part.status not in UNFINISHED or part.deadline <= clock.now(conn):
        raise Conflict(f"It is too late to start the job {job_uuid}.")
    deadline = clock.after(conn, conf.state.job_timeout + _TIME_TO_REPORT)
    conn.execute(
        state_results.update()
        .where(_part(job_uuid, host_uuid))
        .values(status=Status.RUNNING, deadline=deadline)
    )
    if deadline < part.deadline:
        tasks.wake(conn, EXPIRY)


def finish(
    conn: sa.Connection,
    job_uuid: str,
    host_uuid: str,
    states: Mapping[str, Mapping[str, Any]],
    error: str | None,
    interrupted: bool,
) -> None:
    """The first result stands. A host resends it until it hears that it is stored."""
    if result(conn, job_uuid, host_uuid, lock=True).status not in (*UNFINISHED, Status.LOST):
        return
    failed = sum(state.get("result") is False for state in states.values())
    changed = sum(bool(state.get("changes")) for state in states.values())
    status = Status.INTERRUPTED if interrupted else Status.FAILED if failed or error else Status.SUCCEEDED
    counts = {"total": len(states), "changed": changed, "failed": failed}
    ending = {
        "status": status,
        "deadline": None,
        "finished_at": clock.now(conn),
        "error": error,
        "states": states,
    }
    conn.execute(state_results.update().where(_part(job_uuid, host_uuid)).values(counts | ending))
    _record(
        conn,
        job_uuid,
        host_uuid,
        status,
        error or f"{len(states)} states, {changed} changed, {failed} failed.",
    )


def expire(run: Run) -> Outcome:
    with run.write() as conn:
        now = clock.now(conn)
        overdue = _SUMMARY.with_only_columns(state_results.c.job_uuid, state_results.c.host_uuid)
        for job_uuid, host_uuid in conn.execute(
            overdue.where(state_results.c.deadline <= now).limit(200)
        ).all():
            part = result(conn, job_uuid, host_uuid, lock=True)
            if part.deadline and part.deadline <= now:
                began = part.status == Status.RUNNING
                status = Status.LOST if began else Status.EXPIRED
                error = (
                    "The host began but has not reported."
                    if began
                    else "The host did not come for it in time."
                )
                ending = {"status": status, "error": error, "deadline": None, "finished_at": now}
                conn.execute(state_results.update().where(_part(job_uuid, host_uuid)).values(ending))
                _record(conn, job_uuid, host_uuid, status, error)
        earliest = conn.scalar(sa.select(sa.func.min(state_results.c.deadline)))
        return Again(max(0.0, clock.seconds_until(conn, earliest))) if earliest else Done()


def _part(job_uuid: str, host_uuid: str) -> sa.ColumnElement[bool]:
    return sa.and_(state_results.c.job_uuid == job_uuid, state_results.c.host_uuid == host_uuid)


def _record(conn: sa.Connection, job_uuid: str, host_uuid: str, status: Status, detail: str) -> None:
    level: events.Level = "info" if status == Status.SUCCEEDED else "error"
    events.record(
        conn, hosts.subject(hosts.get(conn, host_uuid)), "states", f"Job {job_uuid} {status}: {detail}", level
    )
