"""Recording that a job has ended. A task looks for it, so that thousands of results need not share a lock."""

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Released, Run
from state_api import jobs, parts


def watch(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        if (job := jobs.find(conn, run.subject)) is None:
            return Done()
        if not (tally := parts.tally(conn, job.uuid)).is_finished:
            return Again(min(max(-clock.seconds_until(conn, job.created_at) / 10, jobs.FIRST_LOOK), 30))
    counts = tally.counts
    failures = sum(counts[status] for status in parts.FAILURES)
    summary = ", ".join(f"{count} {status}" for status, count in sorted(counts.items())) or "no hosts"
    with run.write_last() as conn:
        subject, job = jobs.subject(job), jobs.get(conn, job.uuid)
        if failures and job.rollout and not job.stopped and job.purpose != jobs.Purpose.DRIFT:
            events.record(conn, subject, "rollout_failed", f"The rollout ended with {summary}.", "error")
        level: events.Level = "warning" if failures else "info"
        events.record(conn, subject, "finished", f"Finished: {summary}.", level, details={"counts": counts})
    return Released()
