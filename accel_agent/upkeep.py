"""Ending preparations that take too long, having released units cleaned, and removing what is left over."""

from collections.abc import Sequence

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, attachments, chosen_binds, deployables, offers
from accel_agent.arqs import Origin, State
from accel_agent.deployables import Stage
from accel_agent.tables import arqs as arq_table
from accel_agent.tables import attachments as attachment_table
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from scheduler.ledger import stamps, units
from scheduler.tables import consumers

_INTERVAL, _BATCH = 60.0, 500
_HAS_CLAIM = sa.select(consumers.c.uuid).where(consumers.c.uuid == arq_table.c.instance_uuid).exists()
# A stopped instance keeps its allocations, and so its devices.
_CLAIM_CHANGED = (
    sa.select(arq_table)
    .filter_by(origin=Origin.CLAIMANT, state=State.BOUND)
    .where(
        sa.or_(
            _HAS_CLAIM & arq_table.c.expires_at.is_not(None), ~_HAS_CLAIM & arq_table.c.expires_at.is_(None)
        )
    )
    .limit(_BATCH)
)
_DEADLINES = sa.select(
    *(
        sa.select(sa.func.min(column)).scalar_subquery()
        for column in (arq_table.c.expires_at, attachment_table.c.deadline)
    )
)


def give_time_again(conn: sa.Connection, conf: cfg.ConfigOpts) -> None:
    """After our own outage. A host may have prepared a device and had nobody to tell."""
    at_least = clock.after(conn, min(conf.service_down_time, conf.accelerator.bind_timeout))
    stamps.lock(conn)
    waiting = attachment_table.update().where(attachment_table.c.deadline < at_least)
    conn.execute(waiting.values(deadline=at_least))


def _run(run: Run) -> Outcome:
    conf = run.runtime.conf
    with run.runtime.db.read() as conn:
        any_work = (
            _next_in(conn) <= 0 or conn.execute(_CLAIM_CHANGED).first() or deployables.retired_and_free(conn)
        )
    if any_work:
        with run.write() as conn:
            stamps.lock(conn)
            _time_out(conn, conf)
            _expire(conn, conf)
            for unit in deployables.retired_and_free(conn):
                deployables.delete(conn, unit)
                offers.refresh(conn, unit.host_uuid)
    with run.runtime.db.read() as conn:
        return Again(max(0.0, min(_next_in(conn), conf.accelerator.orphan_time)))


def _next_in(conn: sa.Connection) -> float:
    return min(_INTERVAL, clock.seconds_until_first(conn, conn.execute(_DEADLINES).one(), _INTERVAL))


def _time_out(conn: sa.Connection, conf: cfg.ConfigOpts) -> None:
    for provider_uuid in attachments.overdue(conn):
        unit = deployables.of_providers(conn, [provider_uuid])[provider_uuid]
        if unit.stage == Stage.PREPARING:  # Or it has just failed with another of its instance.
            attachments.fail(conn, conf, unit, "its host did not answer within [accelerator] bind_timeout.")


def _expire(conn: sa.Connection, conf: cfg.ConfigOpts) -> None:
    changed = conn.execute(_CLAIM_CHANGED).all()
    arqs.change(conn, [arq for arq in changed if arq.expires_at], expires_at=None)
    expiry = clock.after(conn, conf.accelerator.orphan_time)
    arqs.change(conn, [arq for arq in changed if not arq.expires_at], expires_at=expiry)
    expired: Sequence[Row] = conn.execute(
        sa.select(arq_table).where(arq_table.c.expires_at <= clock.now(conn)).limit(_BATCH)
    ).all()
    chosen_binds.delete(conn, conf, expired)
    for instance_uuid in {arq.instance_uuid for arq in expired if arq.state == State.BOUND}:
        message = "It has had no allocations for [accelerator] orphan_time, so its requests were deleted."
        events.record(conn, arqs.subject(instance_uuid), "orphaned", message, "warning")


def _clean_spent(run: Run) -> Outcome:
    """Those that were released in the ledger alone. One that is still bound is cleaned when it is unbound."""
    with run.runtime.db.read() as conn:
        uuids = [unit.provider_uuid for unit in deployables.spent(conn)]
    if uuids:
        with run.write() as conn:
            stamps.lock(conn)
            spent = [unit for unit in deployables.of_providers(conn, uuids).values() if unit.spent]
            attachments.end(
                conn, [unit.provider_uuid for unit in spent if not unit.stage or not unit.holder], None
            )
    return Done()


RECONCILERS = Reconciler(arqs.UPKEEP, _run, at_start=True), Reconciler(units.SPENT, _clean_spent)
