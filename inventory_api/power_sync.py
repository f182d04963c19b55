"""Asking each BMC for its power state now and then. The answer is recorded; the power is never changed."""

import random

import sqlalchemy as sa

from inventory_api import bmc_access, drivers, nodes
from inventory_api.states import POWER_FAILURE, Power, Provision
from inventory_api.tables import nodes as node_table
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import RackwrightError
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from rackwright_common.tables import tasks as task_table
from scheduler.ledger import stamps

# BMCs that failed last time have workers of their own, so that waiting for them delays no other.
_ANSWERING, _FAILING = "inventory.power", "inventory.power.failing"


def watch(conn: sa.Connection, node: Row, *, after: float = 0.0) -> None:
    if _is_watched(node):
        tasks.wake(conn, _lane(node), node.uuid, after=after)


def _is_watched(node: Row) -> bool:
    """Maintenance is the operator's way to have a machine left alone."""
    has_bmc = drivers.named(node.driver).bmc is not None
    left_alone = node.maintenance and node.fault != POWER_FAILURE
    return has_bmc and node.provision_state != Provision.ENROLL and not left_alone


def _lane(node: Row) -> str:
    return _FAILING if node.power_failures else _ANSWERING


def _sync(run: Run) -> Outcome:
    interval = run.runtime.conf.conductor.sync_power_state_interval
    with run.runtime.db.read() as conn:
        node, asked_at = nodes.find(conn, run.subject), clock.now(conn)
    if node is None or not interval or not _is_watched(node):
        return Done()
    if node.step is None and _lane(node) == run.lease.kind:
        try:
            with bmc_access.connected(run.runtime, node) as bmc:
                assert bmc
                run.renew(before_action=bmc.time_limit)
                state, problem = bmc.power().state, None
        except RackwrightError as error:
            state, problem = None, error.message
        # A stopped host's workloads are released only on a reading that is newer than its last heartbeat.
        if (
            problem
            or node.power_failures
            or state != node.power_state
            or (node.host_uuid and state == Power.OFF)
        ):
            with run.write() as conn:
                stamps.lock(conn)
                current = nodes.find(conn, node.uuid, lock=True)
                if current is None or current.revision != node.revision:  # The reading may be out of date.
                    return Again(interval)
                if problem:
                    node = _failed(
                        conn, node, problem, run.runtime.conf.conductor.power_state_sync_max_retries
                    )
                else:
                    node = _answered(conn, node, power_state=state, power_seen_at=asked_at)
    if _lane(node) == run.lease.kind:
        return Again(interval * random.uniform(0.9, 1.1))
    with run.runtime.db.write() as conn:
        tasks.wake(conn, _lane(node), node.uuid, after=interval)
    return Done()


def _answered(conn: sa.Connection, node: Row, **seen: object) -> Row:
    if node.fault == POWER_FAILURE:
        seen |= {"maintenance": False, "maintenance_reason": None, "fault": None, "last_error": None}
        events.record(conn, nodes.subject(node), "power", "The BMC answers again, so maintenance has ended.")
    if node.power_state not in (None, seen["power_state"]):
        message = f"The BMC reports {seen['power_state']}, which was not asked for here."
        events.record(conn, nodes.subject(node), "power", message, "warning")
    return nodes.change(conn, node, power_failures=0, **seen)


def _failed(conn: sa.Connection, node: Row, problem: str, tries: int) -> Row:
    values: dict[str, object] = {"power_failures": min(node.power_failures + 1, tries)}
    if values["power_failures"] == tries:
        reason = events.storable(problem)
        values |= {"maintenance": True, "maintenance_reason": reason, "fault": POWER_FAILURE}
        values |= {"power_state": None, "last_error": reason}
        problem += " The node is in maintenance until its BMC answers."
    events.record(conn, nodes.subject(node), "power", problem, "error" if "fault" in values else "warning")
    return nodes.change(conn, node, **values)


def _watch_all(run: Run) -> Outcome:
    """For nodes from a time when the sync was off."""
    watched = sa.select(task_table.c.subject).where(task_table.c.kind.in_([_ANSWERING, _FAILING]))
    query = sa.select(node_table).where(
        node_table.c.uuid.not_in(watched), node_table.c.provision_state != Provision.ENROLL
    )
    if interval := run.runtime.conf.conductor.sync_power_state_interval:
        with run.write() as conn:
            for node in conn.execute(query).all():
                watch(conn, node, after=random.uniform(0, interval))
    return Done()


RECONCILERS = (
    Reconciler(_ANSWERING, _sync, workers=64),
    Reconciler(_FAILING, _sync, workers=16),
    Reconciler("inventory.power.all", _watch_all, at_start=True),
)
