"""Every change of a node's provision state, and the requests that start work on it. No BMC is called here."""

from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import bmc_access, drivers, identity, nodes, power_sync, reports
from inventory_api.states import AWAITING_CALLBACK, CLEANING, DEPLOYING, Intent, Power, Provision, Step
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.reconciler import tasks
from scheduler import hosts

TASK = "inventory.node"
_PROCESSING_LIMIT = 86400  # A stored callback must outlast an outage of the inspector.
_FAILED = {
    Provision.VERIFYING: Provision.ENROLL,
    Provision.ADOPTING: Provision.ADOPT_FAILED,
    **dict.fromkeys(DEPLOYING, Provision.DEPLOY_FAILED),
    **dict.fromkeys(CLEANING, Provision.CLEAN_FAILED),
}
NO_TOKEN: dict[str, Any] = {"agent_token_digest": None, "sealed_agent_token": None}
# No work is in hand.
_IDLE: dict[str, Any] = {"step": None, "deadline": None, "intent": {}, "target_provision_state": None}


def verify(conn: sa.Connection, conf: cfg.ConfigOpts, node: Row, why: str, intent: Intent) -> None:
    bmc_access.check(conf, node)
    heading: dict[str, Any] = {"target_provision_state": Provision.MANAGEABLE, "last_error": None}
    move(conn, node, Provision.VERIFYING, Step.VERIFY, why, intent=intent, **heading)


def inspect(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    node: Row,
    *,
    manage_boot: bool = True,
    with_ramdisk: bool = False,
) -> None:
    """Boot the machine into the ramdisk, or read its BMC, or only wait for a ramdisk that another boots."""
    if node.instance_uuid and manage_boot and (with_ramdisk or node.inspect_interface != "redfish"):
        raise Conflict(
            f"Node {nodes.label(node)} has the instance {node.instance_uuid}, which this would stop. "
            "Unset that first."
        )
    if node.inspect_interface == "no-inspect":
        raise Invalid(f"Node {nodes.label(node)} has the inspect_interface no-inspect.")
    values: dict[str, Any] = starting(conn, with_ramdisk=with_ramdisk) | {
        "target_provision_state": Provision.MANAGEABLE
    }
    if manage_boot:
        bmc_access.check(conf, node)
        move(conn, node, Provision.INSPECTING, Step.IDENTIFY, "inspect was requested.", **values)
    else:
        values |= {
            "intent": {"unmanaged": True},
            "deadline": clock.after(conn, conf.conductor.inspect_wait_timeout),
        }
        move(
            conn,
            node,
            Provision.INSPECT_WAIT,
            Step.AWAIT_CALLBACK,
            "boot it into the ramdisk yourself.",
            **values,
        )


def inspect_running(conn: sa.Connection, conf: cfg.ConfigOpts, node: Row) -> None:
    """Wait for a report from the machine as it runs. Neither its power nor its state changes."""
    deadline = clock.after(conn, conf.conductor.inspect_wait_timeout)
    nodes.change(conn, node, **starting(conn, in_place=True), step=Step.AWAIT_CALLBACK, deadline=deadline)
    events.record(conn, nodes.subject(node), "inspection", "A report from the running machine was requested.")
    tasks.wake(conn, TASK, node.uuid)
    if node.host_uuid:
        hosts.announce_work(conn, [node.host_uuid])


def reapply(conn: sa.Connection, node: Row, report: Row) -> None:
    nodes.change(conn, node, **starting(conn, in_place=True, reapplying=True), **processing(conn))
    reports.process_again(conn, report)
    watch_processing(conn, node)


def starting(conn: sa.Connection, **intent: bool) -> dict[str, Any]:
    """The values with which any inspection begins."""
    cleared = dict.fromkeys(("inspection_ended_at", "inspection_error", "last_error", "agent_token_digest"))
    return cleared | {"inspection_started_at": clock.now(conn), "intent": intent}


def watch_processing(conn: sa.Connection, node: Row) -> None:
    """Have the deadline kept for a node that did not wait for its report, and so has no task."""
    tasks.wake(conn, TASK, node.uuid, after=_PROCESSING_LIMIT)


def processing(conn: sa.Connection) -> dict[str, Any]:
    """The values of a node whose report is stored."""
    return {"step": Step.PROCESS_CALLBACK, "deadline": clock.after(conn, _PROCESSING_LIMIT)}


def is_inspecting(node: Row) -> bool:
    return bool(node.step and node.inspection_started_at and node.inspection_ended_at is None)


def abort(conn: sa.Connection, node: Row) -> None:
    if node.step not in AWAITING_CALLBACK:
        doing = f"it is at the step '{node.step}'" if is_inspecting(node) else "none is running"
        raise Conflict(f"Node {nodes.label(node)} is not waiting for an inspection's callback: {doing}.")
    fail(conn, node, "Canceled by operator: the inspection was aborted.", power_off=True)


def request_power(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    node: Row,
    target: Power,
    intent: Intent,
    *,
    reboot: bool,
    force: bool,
) -> None:
    nodes.refuse_if_busy(node)
    if not drivers.named(node.driver).has_power:
        raise Invalid(f"Node {nodes.label(node)} has the driver {node.driver}, which cannot control power.")
    bmc_access.check(conf, node)
    stops = reboot or target == Power.OFF
    if stops and not force:
        refuse_live_host(conn, node, "add ?force=true to the API call")
    refuse_twin_of_host(conn, node)
    step = Step.STOP_FOR_REBOOT if reboot else Step.CHANGE_POWER
    if drivers.named(node.driver).bmc is None:
        nodes.change(conn, node, power_state=target, last_error=None)
    else:
        nodes.change(
            conn, node, step=step, deadline=None, intent=intent, target_power_state=target, last_error=None
        )
        tasks.wake(conn, TASK, node.uuid)
    what = f"{'soft ' * intent.get('soft', False)}{'reboot' if reboot else target}"
    events.record(conn, nodes.subject(node), "power", f"A {what} was requested.")


def report_received(conn: sa.Connection, node: Row, why: str) -> Row:
    if node.intent.get("in_place"):
        return nodes.change(conn, node, **processing(conn))
    return move(conn, node, Provision.INSPECTING, why=why, **processing(conn))


def report_processed(conn: sa.Connection, node: Row, *, power_off: bool, **values: Any) -> Row:
    """`values` are what processing found."""
    driver = drivers.named(node.driver)
    if power_off and _booted_by_us(node) and driver.bmc:
        tasks.wake(conn, TASK, node.uuid)
        return nodes.change(conn, node, step=Step.STOP_RAMDISK, deadline=None, **values)
    if power_off and _booted_by_us(node) and driver.has_power:
        values["power_state"] = Power.OFF
    return inspected(conn, node, "inspected.", **values)


def inspected(conn: sa.Connection, node: Row, why: str, **values: Any) -> Row:
    now = clock.now(conn)
    values |= {
        "inspection_finished_at": now,
        "inspection_ended_at": now,
        "agent_token_digest": None,
        "last_error": None,
    }
    return finish(conn, node, why, **values)


def finish(conn: sa.Connection, node: Row, why: str, **values: Any) -> Row:
    """Reach the state that the work was heading for."""
    if node.target_provision_state is None:
        return nodes.change(conn, node, **_IDLE | values)
    return move(conn, node, Provision(node.target_provision_state), why=why, **_IDLE | values)


def fail(conn: sa.Connection, node: Row, reason: str, *, power_off: bool = False) -> None:
    """End whatever is being done. `power_off` stops a ramdisk that we booted."""
    inspecting, error = is_inspecting(node), events.storable(reason)
    values: dict[str, Any] = _IDLE | NO_TOKEN | {"target_power_state": None, "last_error": error}
    if inspecting:
        values |= {"inspection_ended_at": clock.now(conn), "inspection_error": error}
    if node.target_provision_state is None:
        if not inspecting:  # The power may have been changed because of an earlier error.
            values["last_error"] = events.storable(" ".join(filter(None, (node.last_error, reason))))
        nodes.change(conn, node, **values)
        events.record(conn, nodes.subject(node), "inspection" if inspecting else "power", reason, "error")
        return
    if power_off and _booted_by_us(node) and drivers.named(node.driver).has_power:
        values |= {"step": Step.CHANGE_POWER, "target_power_state": Power.OFF}
        values["intent"] = {key: value for key, value in node.intent.items() if key == "media_key"}
    state = _FAILED.get(node.provision_state, Provision.INSPECT_FAILED)
    move(conn, node, state, why=reason, level="error", **values)


def move(
    conn: sa.Connection,
    node: Row,
    state: Provision,
    step: Step | None,
    why: str,
    *,
    level: events.Level = "info",
    **values: Any,
) -> Row:
    moved = nodes.change(conn, node, provision_state=state, step=step, **{"deadline": None} | values)
    message = f"From '{node.provision_state}' to '{state}': {why}"
    events.record(
        conn,
        nodes.subject(node),
        "state",
        message,
        level,
        may_repeat=False,
        details={"from": node.provision_state, "to": state},
    )
    # The task that waited for the callback is still there, and will see the new deadline.
    if step and step != Step.PROCESS_CALLBACK:
        tasks.wake(conn, TASK, node.uuid)
    if node.provision_state == Provision.ENROLL:
        power_sync.watch(conn, moved)
    return moved


def let_go(node: Row) -> dict[str, Any]:
    """The values of a node that is no longer active. What an adopted one holds is never erased unasked."""
    return {"adopted": False, "installed": node.installed and not node.adopted}


def refuse_live_host(conn: sa.Connection, node: Row, to_force: str) -> None:
    if node.host_uuid and (host := hosts.get(conn, node.host_uuid)).up:
        raise Conflict(
            f"Node {nodes.label(node)} is the live host {host.name}, and its workloads would be lost. "
            f"Stop its agent and wait until the host is down, or {to_force}."
        )


def refuse_twin_of_host(conn: sa.Connection, node: Row) -> None:
    """A machine that was adopted first and enrolled later has two nodes. The second must not stop it."""
    if twin := identity.twin_with_host(conn, node):
        raise Invalid(
            f"Node {nodes.label(node)} is the same machine as node {nodes.label(twin)}, which runs a host. "
            "Delete it, and set the driver and driver_info on that node instead."
        )


def _booted_by_us(node: Row) -> bool:
    return not (node.intent.get("in_place") or node.intent.get("unmanaged"))
