"""Deleting old jobs, and the snapshots that only they pinned."""

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Run
from state_api import parts
from state_api.sandbox.pool import Sandbox
from state_api.sources import snapshots
from state_api.tables import state_jobs, state_results

_INTERVAL = 3600
_AT_ONCE = 20  # Each may have a result from every host.


def prune(run: Run) -> Outcome:
    with run.write() as conn:
        is_old = state_jobs.c.created_at < clock.after(conn, -86400 * run.runtime.conf.state.keep_jobs_days)
        is_open = sa.exists().where(
            state_results.c.job_uuid == state_jobs.c.uuid, state_results.c.status.in_(parts.UNFINISHED)
        )
        if old := conn.scalars(sa.select(state_jobs.c.uuid).where(is_old, ~is_open).limit(_AT_ONCE)).all():
            conn.execute(state_results.delete().where(state_results.c.job_uuid.in_(old)))
            conn.execute(state_jobs.delete().where(state_jobs.c.uuid.in_(old)))
            return Again()
        snapshots.prune(conn)
    run.runtime.part(Sandbox).forget_old()
    return Again(_INTERVAL)


RECONCILER = Reconciler("state.pruning", prune, at_start=True)
