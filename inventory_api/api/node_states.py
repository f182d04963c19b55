"""Asking for a node's provision state, power state and maintenance."""

from typing import Annotated, Any, Literal

from pydantic import Field

from inventory_api import enrolment, nodes, provisioning, replacement, verbs
from inventory_api.api.node_models import NODES, Node, NodeStates
from inventory_api.api.nodes import READ, UPDATE
from inventory_api.deploying import config_drives, requests
from inventory_api.deploying.erasures import Erasure
from inventory_api.fields import Mac, Reason
from inventory_api.states import Intent, Power
from rackwright_common.auth.rules import ADMIN, ADMIT, Rule
from rackwright_common.errors import Invalid, NotAcceptable
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, LenientInput, Positive
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Plain, Routes
from rackwright_common.http.versions import Since, Version

SET_PROVISION = Rule("baremetal:node:set_provision_state", ADMIN, "Manage, inspect, deploy and clean a node.")
SET_POWER = Rule("baremetal:node:set_power_state", ADMIN, "Power a node on and off.")
routes = Routes()

_FIRST_VERSIONS = {
    **dict.fromkeys(("manage", "provide"), Version(1, 4)),
    "inspect": Version(1, 6),
    "abort": Version(1, 13),
    "clean": Version(1, 15),
    "adopt": Version(1, 17),
    **dict.fromkeys(("soft power off", "soft rebooting"), Version(1, 27)),
}


_FIELDS_OF_VERBS = {"configdrive": ("active", "rebuild"), "clean_steps": ("clean",)}
_UNSUPPORTED = ("deploy_steps", "runbook", "disable_ramdisk")


class CleanStep(Input):
    interface: Literal["deploy"]
    step: Erasure
    args: Annotated[dict[str, Any], Field(max_length=0)] | None = None
    priority: int | None = None  # They run in the order given, as in Ironic.


class ProvisionRequest(LenientInput):
    """Any other field belongs to a verb that is refused by name."""

    target: Label
    configdrive: dict[str, Any] | str | None = None
    clean_steps: list[CleanStep] | None = Field(default=None, max_length=16)
    deploy_steps: Any = None
    runbook: Any = None
    disable_ramdisk: Any = None


class PowerRequest(Input):
    target: Literal["power on", "power off", "rebooting", "soft power off", "soft rebooting"]
    timeout: Annotated[Positive | None, Since(1, 27)] = None


class PowerQuery(Input):
    force: bool = False


class MaintenanceRequest(Input):
    reason: Reason | None = None


class Replacement(Input):
    discovered_node: Label | None = None  # The node that the new board was discovered as.
    macs: list[Mac] = Field(default=[], max_length=256)
    inspect: bool = True


@routes.get("/v1/nodes/<ident>/states", READ)
def show_states(call: Call, ident: str) -> Plain[NodeStates]:
    with call.db.read() as conn:
        shown = NODES.one(call, nodes.get(conn, ident)).body
    return Plain({name: shown[name] for name in NodeStates.model_fields if name in shown})


@routes.put(
    "/v1/nodes/<ident>/states/provision",
    SET_PROVISION,
    status=202,
    also=(ADMIT,),
    body_limit=LARGE_BODY_LIMIT,
)
def set_provision_state(call: Call, ident: str, body: ProvisionRequest) -> None:
    _check_version(call, body.target)
    for name, targets in _FIELDS_OF_VERBS.items():
        if getattr(body, name) and body.target not in targets:
            raise Invalid(f"{name}: this goes only with the target {' or '.join(targets)}.")
    if given := [name for name in _UNSUPPORTED if getattr(body, name)]:
        raise Invalid(f"{given[0]}: this is not supported.")
    steps = [each.step for each in body.clean_steps or ()]
    request = verbs.Request(body.target, wishes_of(call, body.configdrive), steps)
    with call.db.write() as conn:
        verbs.carry_out(conn, call.runtime, nodes.get_to_change(conn, ident), request)


@routes.put("/v1/nodes/<ident>/states/power", SET_POWER, status=202)
def set_power_state(call: Call, ident: str, query: PowerQuery, body: PowerRequest) -> None:
    _check_version(call, body.target)
    wanted, intent = body.target.removeprefix("soft "), Intent(soft=body.target.startswith("soft "))
    if body.timeout:
        intent["timeout"] = body.timeout
    reboot = wanted == "rebooting"
    target = Power.ON if reboot else Power(wanted)
    with call.db.write() as conn:
        node = nodes.get(conn, ident, lock=True)
        provisioning.request_power(conn, call.conf, node, target, intent, reboot=reboot, force=query.force)


@routes.put("/v1/nodes/<ident>/maintenance", UPDATE, status=202)
def begin_maintenance(call: Call, ident: str, body: MaintenanceRequest | None) -> None:
    wanted = {"maintenance": True, "maintenance_reason": body.reason if body else None}
    with call.db.write() as conn:
        enrolment.edit(conn, nodes.get_to_change(conn, ident), wanted)


@routes.delete("/v1/nodes/<ident>/maintenance", UPDATE, status=202)
def end_maintenance(call: Call, ident: str) -> None:
    with call.db.write() as conn:
        enrolment.edit(conn, nodes.get_to_change(conn, ident), {"maintenance": False})


@routes.post("/v1/nodes/<ident>/replacement", SET_PROVISION, status=202)
def accept_replaced_hardware(call: Call, ident: str, body: Replacement) -> Plain[Node]:
    with call.db.write() as conn:
        node = nodes.get_to_change(conn, ident)
        if body.discovered_node:
            replacement.accept_discovered(conn, node, nodes.get(conn, body.discovered_node, lock=True))
        else:
            replacement.accept(conn, call.conf, node, body.macs, inspect=body.inspect)
        return NODES.one(call, nodes.get(conn, node.uuid))


def wishes_of(call: Call, config_drive: object) -> requests.Wishes:
    """Before any lock is taken, since checking a config drive unpacks it."""
    return requests.Wishes(config_drives.checked(config_drive), before_joining=lambda: call.require(ADMIT))


def _check_version(call: Call, target: str) -> None:
    if (first := _FIRST_VERSIONS.get(target, call.version)) > call.version:
        raise NotAcceptable(f"target: {target} needs version {first}; the request has {call.version}.")
