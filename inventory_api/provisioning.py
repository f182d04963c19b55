"""Every change of a node's provision state, and the requests that start work on it. No BMC is called here."""

from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, identity, nodes
from inventory_api.states import Power, Provision, Step
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.reconciler import tasks
from scheduler import hosts

TASK = "inventory.node"
_PROCESSING_LIMIT = 86400  # A stored callback must outlast an outage of the inspector.

_VERBS: dict[str, dict[Provision, tuple[Provision, Step | None]]] = {
    "manage": {
        Provision.ENROLL: (Provision.VERIFYING, Step.VERIFY),
        Provision.AVAILABLE: (Provision.MANAGEABLE, None),
        Provision.INSPECT_FAILED: (Provision.MANAGEABLE, None),
    },
    "inspect": {
        Provision.MANAGEABLE: (Provision.INSPECTING, Step.IDENTIFY),
        Provision.INSPECT_FAILED: (Provision.INSPECTING, Step.IDENTIFY),
    },
    "provide": {Provision.MANAGEABLE: (Provision.AVAILABLE, None)},
    "abort": {Provision.INSPECT_WAIT: (Provision.INSPECT_FAILED, None)},
}


def request_state(conn: sa.Connection, node: Row, verb: str) -> None:
    if verb not in _VERBS:
        raise Invalid(f"target: {verb} is not supported. The targets are {', '.join(_VERBS)}.")
    if verb != "abort":
        nodes.refuse_if_busy(node)
    if node.provision_state not in _VERBS[verb]:
        running = " It runs a host, whose agent reports its inventory." if node.host_uuid else ""
        raise Invalid(
            f"Node {nodes.label(node)} is in state '{node.provision_state}', and {verb} needs "
            f"{' or '.join(repr(str(state)) for state in _VERBS[verb])}.{running}"
        )
    if verb == "abort":
        fail(conn, node, "The inspection was aborted.", power_off=True)
        return
    state, step = _VERBS[verb][node.provision_state]
    if verb == "provide":
        refuse_twin_of_host(conn, node)
    if step:
        _check_driver_info(node)
    values: dict[str, Any] = {
        "last_error": None,
        "target_provision_state": Provision.MANAGEABLE if step else None,
    }
    if verb == "inspect":
        values["inspection_started_at"] = clock.now(conn)
    move(conn, node, state, step, f"{verb} was requested.", **values)


def request_power(conn: sa.Connection, node: Row, target: Power, *, reboot: bool, force: bool) -> None:
    nodes.refuse_if_busy(node)
    if not _has_power_control(node):
        raise Invalid(f"Node {nodes.label(node)} has the driver {node.driver}, which cannot control power.")
    _check_driver_info(node)
    if (
        (reboot or target == Power.OFF)
        and not force
        and node.host_uuid
        and (host := hosts.get(conn, node.host_uuid)).up
    ):
        raise Conflict(
            f"Node {nodes.label(node)} is the live host {host.name}, and its workloads would be lost. "
            "Stop its agent and wait until the host is down, or add ?force=true to the API call."
        )
    refuse_twin_of_host(conn, node)
    step = Step.STOP_FOR_REBOOT if reboot else Step.CHANGE_POWER
    nodes.change(conn, node, step=step, deadline=None, target_power_state=target, last_error=None)
    events.record(
        conn, nodes.subject(node), "power", f"{'A reboot' if reboot else target.capitalize()} was requested."
    )
    tasks.wake(conn, TASK, node.uuid)


def callback_received(conn: sa.Connection, node: Row) -> None:
    deadline = clock.after(conn, _PROCESSING_LIMIT)
    move(
        conn, node, Provision.INSPECTING, Step.PROCESS_CALLBACK, "the ramdisk called back.", deadline=deadline
    )


def callback_processed(conn: sa.Connection, node: Row) -> None:
    nodes.change(conn, node, step=Step.STOP_RAMDISK, deadline=None)
    tasks.wake(conn, TASK, node.uuid)


def finish(conn: sa.Connection, node: Row, why: str, **values: Any) -> None:
    """Reach the state that the work was heading for."""
    move(conn, node, Provision(node.target_provision_state), None, why, target_provision_state=None, **values)


def fail(conn: sa.Connection, node: Row, reason: str, *, power_off: bool = False) -> None:
    """End whatever is being done. `power_off` stops a ramdisk that we booted."""
    if node.target_provision_state is None:  # Only the power was being changed.
        error = events.storable(" ".join(filter(None, (node.last_error, reason))))
        nodes.change(conn, node, step=None, deadline=None, target_power_state=None, last_error=error)
        events.record(conn, nodes.subject(node), "power", reason, "error")
        return
    state = Provision.ENROLL if node.provision_state == Provision.VERIFYING else Provision.INSPECT_FAILED
    power_off = power_off and _has_power_control(node)
    values = {"target_provision_state": None, "target_power_state": Power.OFF if power_off else None}
    step = Step.CHANGE_POWER if power_off else None
    move(conn, node, state, step, reason, level="error", last_error=events.storable(reason), **values)


def move(
    conn: sa.Connection,
    node: Row,
    state: Provision,
    step: Step | None,
    why: str,
    *,
    level: events.Level = "info",
    **values: Any,
) -> None:
    nodes.change(conn, node, provision_state=state, step=step, **{"deadline": None} | values)
    events.record(
        conn, nodes.subject(node), "state", f"From '{node.provision_state}' to '{state}': {why}", level
    )
    if step or node.step:
        tasks.wake(conn, TASK, node.uuid)


def refuse_twin_of_host(conn: sa.Connection, node: Row) -> None:
    """A machine that was adopted first and enrolled later has two nodes. The second must not stop it."""
    if twin := identity.twin_with_host(conn, node):
        raise Invalid(
            f"Node {nodes.label(node)} is the same machine as node {nodes.label(twin)}, which runs a host. "
            "Delete it, and set the driver and driver_info on that node instead."
        )


def _has_power_control(node: Row) -> bool:
    driver = drivers.named(node.driver)
    return driver.bmc is not None or driver.pretends_power


def _check_driver_info(node: Row) -> None:
    if check := drivers.named(node.driver).check:
        check(node.driver_info)
