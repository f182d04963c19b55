"""The order of steps in a deploy and in a cleaning, and how each ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, nodes, provisioning
from inventory_api.deploying import erasures, first_boot, orders
from inventory_api.states import (
    AWAITING_RAMDISK,
    CLEAN_FAILURE,
    CLEANING,
    DEPLOYING,
    Intent,
    Power,
    Provision,
    Step,
)
from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from rackwright_common.reconciler import tasks
from scheduler.ledger import stamps

_BOOT = (Step.STOP_MACHINE, Step.SET_RAMDISK_BOOT, Step.START_RAMDISK, Step.AWAIT_RAMDISK)
_STOP = (Step.POWER_OFF, Step.EJECT_MEDIA)
_LEFT_ON = "A disk may still be erasing itself, and could stay locked if it lost power now."
_OF_ONE_STEP = ("power_on_at", "silent_since")
_KEPT_FOR_THE_NEXT_PLAN = ("media_key",)


def is_followed(node: Row) -> bool:
    return "plan" in node.intent


def deploy(conn: sa.Connection, node: Row, why: str, **values: Any) -> None:
    writing = Step.CHECK_MACHINE, Step.WRITE_IMAGE, Step.ADD_BOOT_ENTRY, Step.FLUSH_DISKS
    ending = (*_STOP, Step.SET_DISK_BOOT, Step.START_SYSTEM) if _has_bmc(node) else (Step.LEAVE_RAMDISK,)
    values["target_provision_state"] = Provision.ACTIVE
    _begin(conn, node, Provision.DEPLOYING, (*_BOOT, *writing, *ending), why, {}, values)


def clean(
    conn: sa.Connection, node: Row, steps: Sequence[str], target: Provision, why: str, **values: Any
) -> None:
    """With no steps, the machine is only switched off."""
    plan: Sequence[Step] = _STOP
    if steps:
        ending = _STOP if _has_bmc(node) else (Step.LEAVE_RAMDISK,)
        plan = (*_BOOT, Step.CHECK_MACHINE, *[Step.ERASE] * len(steps), Step.FLUSH_DISKS, *ending)
    values["target_provision_state"] = target
    wipes = any(step.startswith(erasures.WHOLE_DISKS) for step in steps)  # The three differ only in depth.
    _begin(conn, node, Provision.CLEANING, plan, why, {"erasures": list(steps), "wipes": wipes}, values)


def go_on(
    conn: sa.Connection, node: Row, learned: Mapping[str, Any] = {}, why: str = "", **values: Any
) -> None:
    """To the next step, with what this one has `learned`. `why` is told if the state changes."""
    intent = {key: value for key, value in {**node.intent, **learned}.items() if key not in _OF_ONE_STEP}
    if not intent["plan"]:
        stamps.lock(conn)
        if failure := intent.get("failure"):
            provisioning.fail(conn, nodes.change(conn, node, **values), failure)
        else:
            _succeed(conn, node, values | provisioning.NO_TOKEN)
        return
    step, intent["plan"] = Step(intent["plan"][0]), intent["plan"][1:]
    working, waiting = DEPLOYING if node.provision_state in DEPLOYING else CLEANING
    values = {"deadline": None, "intent": intent} | values
    if (state := waiting if step in AWAITING_RAMDISK else working) == node.provision_state:
        nodes.change(conn, node, step=step, **values)
    else:
        provisioning.move(conn, node, state, step, why or f"on to the step '{step}'.", **values)


def boot_again(conn: sa.Connection, node: Row, why: str) -> None:
    go_on(conn, node, {"plan": [*_BOOT, *node.intent["plan"]]}, why)


def give_up(conn: sa.Connection, node: Row, reason: str, *, without_bmc: bool = False) -> None:
    """The node fails only when its ramdisk's logs are kept and it is off, so that it is then free to use."""
    if "failure" in node.intent:
        both = f"{node.intent['failure']} Then the step '{node.step}' failed too: {reason}"
        go_on(conn, node, {} if node.step == Step.FETCH_LOGS else {"failure": both, "plan": []})
        return
    erasure = node.intent["erasures"][0] if node.step == Step.ERASE else None
    failed = f"'{node.step}'" + f" ({erasure})" * bool(erasure)
    # A disk that loses power while it erases itself may stay locked.
    may_be_erasing = erasure not in (None, erasures.METADATA)
    was_booted = bool(node.intent.get("boots"))
    switches_off = was_booted and not (without_bmc or node.maintenance or may_be_erasing)
    tidying = {
        Step.FETCH_LOGS: "contact" in node.intent,
        Step.POWER_OFF: switches_off,
        Step.EJECT_MEDIA: "media_key" in node.intent and not without_bmc,
    }
    plan = [step for step, is_needed in tidying.items() if is_needed]
    failure, values = f"The step {failed} failed: {reason}", dict[str, Any]()
    if may_be_erasing and not node.maintenance:
        values = {"maintenance": True, "maintenance_reason": _LEFT_ON, "fault": CLEAN_FAILURE}
        failure += " It was left on, and put in maintenance."
    if node.provision_state in DEPLOYING and orders.is_whole(conn, node):
        failure += " Its old system is untouched: adopt the node to go back to that."
    host_access.revoke_tokens_of_node(conn, node.uuid)
    go_on(conn, node, {"plan": plan, "failure": events.storable(failure)}, "it has failed.", **values)
    tasks.wake(conn, provisioning.TASK, node.uuid)


def _begin(
    conn: sa.Connection,
    node: Row,
    state: Provision,
    plan: Sequence[Step],
    why: str,
    intent: Intent,
    values: dict[str, Any],
) -> None:
    kept = {key: node.intent[key] for key in _KEPT_FOR_THE_NEXT_PLAN if key in node.intent}
    values |= provisioning.NO_TOKEN | {"intent": {**kept, **intent, "plan": plan[1:]}, "last_error": None}
    node = provisioning.move(conn, node, state, plan[0], why, **values)
    if drivers.pretends_to_deploy(node):
        power = Power.ON if state == Provision.DEPLOYING else Power.OFF
        provisioning.finish(conn, node, "the fake deploy interface touches nothing.", power_state=power)


def _succeed(conn: sa.Connection, node: Row, values: dict[str, Any]) -> None:
    if node.provision_state in DEPLOYING:
        node = provisioning.finish(conn, node, "it boots from its disk.", **values)
        orders.change(conn, node.uuid, is_whole=True)
        first_boot.await_host(conn, node)
        return
    if node.retired:  # Perhaps only meanwhile.
        node = nodes.change(conn, node, target_provision_state=Provision.MANAGEABLE)
    why = "it is cleaned." if node.intent.get("boots") else "nothing was to be erased."
    provisioning.finish(conn, node, why, **values)


def _has_bmc(node: Row) -> bool:
    return drivers.named(node.driver).bmc is not None
