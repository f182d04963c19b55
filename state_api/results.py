"""A host's part from its start to its end. The first result of each step stands."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from pydantic import Field

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.http.models import MAX_INT, LenientInput
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from rackwright_common.runtime import Runtime
from scheduler import hosts
from scheduler.ledger import consumers, stamps
from state_api import holds, jobs, parts, standing
from state_api.host.protocol import Step
from state_api.invocations import Invocation
from state_api.parts import Status
from state_api.tables import state_results
from state_engine.report import NO_TOP_MATCH

_TIME_TO_REPORT = 180  # After the job's timeout, at which the host stops the run itself.
_EXPIRED_AT_ONCE = 200


class Report(LenientInput):
    step: Step = Step.CALL
    states: dict[str, dict[str, Any]] | None = None
    returned: Any = None
    retcode: int = Field(default=0, ge=-MAX_INT, le=MAX_INT)
    error: str | None = None
    warnings: list[str] = Field(default=[])
    interrupted: bool = False

    @property
    def notable(self) -> dict[str, dict[str, Any]]:
        """The states that changed something, would do so, or failed."""
        states = (self.states or {}).items()
        return {
            key: state for key, state in states if state.get("changes") or state.get("result") is not True
        }


def start(conn: sa.Connection, runtime: Runtime, job_uuid: str, host_uuid: str, step: Step) -> Row | None:
    """Returns the job, or None if the host must not begin. The agent repeats this if the reply was lost."""
    if step == Step.REBOOT:
        stamps.lock(conn)
    part = parts.get(conn, job_uuid, host_uuid, lock=True)
    job, now = jobs.get(conn, job_uuid), clock.now(conn)
    is_expired = part.status == Status.PENDING and part.deadline <= now
    if part.status not in parts.WITH_AGENT or part.step != step or is_expired or job.cancelled:
        return None
    if step == Step.REBOOT and (hosts.get(conn, host_uuid).enabled or consumers.on_host(conn, host_uuid)):
        end(conn, job, part, Status.FAILED, "It was enabled or given work meanwhile, so it was not rebooted.")
        return None
    seconds = runtime.conf.state.reboot_timeout if step == Step.REBOOT else job.timeout + _TIME_TO_REPORT
    parts.change(
        conn, part, status=Status.RUNNING, started_at=now, deadline=(deadline := clock.after(conn, seconds))
    )
    if deadline < part.deadline:
        tasks.wake(conn, jobs.EXPIRY, after=seconds)
    return job


def running(conn: sa.Connection, job_uuid: str, host_uuid: str) -> tuple[Row, Row]:
    """The job and the part, for what a host may ask only while it runs one."""
    if (part := parts.get(conn, job_uuid, host_uuid)).status not in (Status.RUNNING, Status.LOST):
        raise Conflict(f"This host is not running the job {job_uuid}.")
    return jobs.get(conn, job_uuid), part


def note_pillar_error(conn: sa.Connection, part: Row, message: str) -> None:
    named = message if message.startswith("Pillar:") else f"Pillar: {message}"
    parts.change(conn, part, pillar_error=events.storable(named))


def take(conn: sa.Connection, runtime: Runtime, job_uuid: str, host_uuid: str, report: Report) -> None:
    if (job := jobs.find(conn, job_uuid)) and (job.is_highstate or job.rollout):
        stamps.lock(conn)
    part = parts.get(conn, job_uuid, host_uuid, lock=True)
    if part.status not in (*parts.WITH_AGENT, Status.LOST) or part.step != report.step:
        return
    job, host = jobs.get(conn, job_uuid), hosts.get(conn, host_uuid)
    if report.step == Step.CONVERGE and NO_TOP_MATCH in (report.states or ()):
        report = Report(step=report.step, warnings=["No top.sls gives it any SLS to converge on."])
    status, error = _verdict(job, part, report)
    if (
        report.step == Step.CALL
        or report.states
        or (status != Status.SUCCEEDED and report.step != Step.REBOOT)
    ):
        keeps_first = report.step == Step.CONVERGE and status == Status.SUCCEEDED
        _store(conn, runtime, job, part, report, keeps_first=keeps_first)
    if _decides_standing(conn, runtime, job, part):
        _note_standing(conn, job, host, report, status, error)
    has_more = job.rollout and job.rollout["reboot"] and part.status != Status.LOST
    if status == Status.SUCCEEDED and has_more and not job.cancelled:
        _go_on(conn, runtime, job, part)
    elif status == Status.SUCCEEDED and job.rollout and job.rollout["reboot"]:
        end(
            conn,
            job,
            part,
            Status.CANCELLED if job.cancelled else Status.FAILED,
            "It was not taken through to the end.",
        )
    else:
        end(conn, job, part, status, error)


def end(conn: sa.Connection, job: Row, part: Row, status: Status, error: str | None) -> None:
    """Under the ledger's lock, if the job is a highstate or a rollout."""
    parts.change(conn, part, status=status, error=error, deadline=None, finished_at=clock.now(conn))
    host = hosts.get(conn, part.host_uuid)
    if job.rollout:
        holds.end(conn, job, part, host, status)
        tasks.wake(conn, jobs.ROLLOUT, job.uuid)
    if job.purpose != jobs.Purpose.DRIFT and not job.function.startswith("test."):
        level: events.Level = "error" if status in parts.FAILURES else "info"
        by = f" for {job.user_name}" if job.user_name and job.user_name != current_cause().actor else ""
        said = f"Job {job.uuid} {status}{by}: {jobs.command(job)[:1000]}"  # Its output is for admins alone.
        events.record(
            conn,
            hosts.subject(host),
            "states",
            said,
            level,
            may_repeat=False,
            details={"job": job.uuid, "status": status},
        )


def expire(run: Run) -> Outcome:
    deadlines = state_results.c.deadline
    with run.write() as conn:
        due = sa.select(state_results.c.job_uuid, state_results.c.host_uuid).where(
            deadlines <= clock.now(conn)
        )
        for job_uuid, host_uuid in conn.execute(due.limit(_EXPIRED_AT_ONCE)).all():
            stamps.lock(conn)
            part = parts.get(conn, job_uuid, host_uuid, lock=True)
            if part.deadline and part.deadline <= clock.now(conn):
                _give_up(conn, run.runtime, jobs.get(conn, job_uuid), part)
        earliest = conn.scalar(sa.select(sa.func.min(deadlines)))
        return Again(max(0.0, clock.seconds_until(conn, earliest))) if earliest else Done()


def _give_up(conn: sa.Connection, runtime: Runtime, job: Row, part: Row) -> None:
    if part.status == Status.DRAINING:
        end(
            conn,
            job,
            part,
            Status.FAILED,
            f"It was not empty in time, so nothing was run. {part.note or ''}".strip(),
        )
        parts.change(conn, part, note=None)
    elif part.status != Status.RUNNING:
        end(conn, job, part, Status.EXPIRED, "The host did not come for it in time.")
    elif part.step == Step.REBOOT:
        end(
            conn,
            job,
            part,
            Status.FAILED,
            "It did not come back with a new boot id within [state] reboot_timeout.",
        )
    else:
        end(conn, job, part, Status.LOST, "The host began but has not reported.")
        if not job.test and _decides_standing(conn, runtime, job, part):
            standing.note_highstate(conn, part.host_uuid, job.uuid, Status.LOST, converged=False)


def _decides_standing(conn: sa.Connection, runtime: Runtime, job: Row, part: Row) -> bool:
    """Whether this step is a highstate, and no other that began after it has ended."""
    is_after_reboot = part.step == Step.CONVERGE
    if not (
        Invocation.of(runtime.vault, job, part.step).is_highstate if is_after_reboot else job.is_highstate
    ):
        return False
    row = standing.history(conn, part.host_uuid)
    if not (row and row.highstate_job and part.started_at):
        return True
    later = sa.select(state_results.c.job_uuid).filter_by(
        job_uuid=row.highstate_job, host_uuid=part.host_uuid
    )
    return conn.scalar(later.where(state_results.c.started_at > part.started_at)) is None


def _verdict(job: Row, part: Row, report: Report) -> tuple[Status, str | None]:
    if report.interrupted:
        return (
            (Status.CANCELLED, "It was stopped during the run.")
            if job.cancelled
            else (Status.INTERRUPTED, report.error)
        )
    if report.error or report.retcode or any(each.get("result") is False for each in report.notable.values()):
        return Status.FAILED, (report.error and part.pillar_error) or report.error
    return Status.SUCCEEDED, None


def _store(
    conn: sa.Connection, runtime: Runtime, job: Row, part: Row, report: Report, *, keeps_first: bool
) -> None:
    """After a reboot, a highstate that succeeded adds a note to the result of the job's own call."""
    notable, total = report.notable, len(report.states or ())
    failed = sum(state.get("result") is False for state in notable.values())
    changed = len(notable) - failed
    notes = [*filter(None, [part.note]), *report.warnings]
    if keeps_first:
        parts.change(
            conn, part, note=" ".join([*notes, f"After its reboot: {total} states, {changed} changed."])
        )
        return
    notes += ["This is the highstate after its reboot."] * (report.step == Step.CONVERGE)
    has_value = report.states is None and "returned" in report.model_fields_set
    gist = json.dumps(
        [report.returned, report.retcode, total, list(map(_gist, notable.items()))], sort_keys=True
    )
    parts.change(
        conn,
        part,
        states=notable if job.purpose == jobs.Purpose.DRIFT and report.states else report.states,
        sealed_returned=runtime.vault.seal(json.dumps(report.returned)) if has_value else None,
        retcode=report.retcode,
        fold=runtime.vault.fingerprint(f"{job.uuid} {gist}"),
        note=events.storable(" ".join(notes)) or None,
        total=total,
        changed=changed,
        failed=failed,
    )


def _gist(entry: tuple[str, Mapping[str, Any]]) -> object:
    """Without what differs between two runs that did the same."""
    key, state = entry
    changes = state.get("changes")
    shown = (
        {name: each for name, each in changes.items() if name != "pid"}
        if isinstance(changes, dict)
        else changes
    )
    return key, state.get("result"), state.get("comment"), shown


def _note_standing(
    conn: sa.Connection, job: Row, host: Row, report: Report, status: Status, error: str | None
) -> None:
    if report.step == Step.REBOOT or (report.step == Step.CONVERGE and not (report.states or error)):
        return
    if not job.test:
        # A host whose own options say `test` has changed nothing.
        is_done = status == Status.SUCCEEDED and all(each.get("result") for each in report.notable.values())
        standing.note_highstate(conn, host.uuid, job.uuid, status, converged=is_done)
    elif not report.interrupted:
        standing.note_test(
            conn, host, job.uuid, report.notable, error and "The test did not run. See its job."
        )


def _go_on(conn: sa.Connection, runtime: Runtime, job: Row, part: Row) -> None:
    if part.step == Step.CONVERGE:
        parts.change(conn, part, status=Status.CHECKING, deadline=None, admitted_at=clock.now(conn))
        tasks.wake(conn, jobs.ROLLOUT, job.uuid)
        return
    seconds = runtime.conf.state.reboot_timeout
    parts.change(conn, part, status=Status.PENDING, step=part.step + 1, deadline=clock.after(conn, seconds))
    hosts.announce_jobs(conn, [part.host_uuid])
    tasks.wake(conn, jobs.EXPIRY, after=seconds)
