"""Asking for a node's provision and power states."""

from typing import Literal

from inventory_api import nodes, provisioning
from inventory_api.api.node_models import NodeStates, view
from inventory_api.api.nodes import READ
from inventory_api.states import Power
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label
from rackwright_common.http.routes import Routes

SET_PROVISION = Rule("baremetal:node:set_provision_state", ADMIN, "Manage, inspect and provide a node.")
SET_POWER = Rule("baremetal:node:set_power_state", ADMIN, "Power a node on and off.")
routes = Routes()


class ProvisionRequest(Input):
    target: Label


class PowerRequest(Input):
    target: Literal["power on", "power off", "rebooting"]


class PowerQuery(Input):
    force: bool = False


@routes.get("/v1/nodes/<ident>/states", READ)
def show_states(call: Call, ident: str) -> NodeStates:
    with call.db.read() as conn:
        return NodeStates(**dict(view(call, nodes.get(conn, ident))))


@routes.put("/v1/nodes/<ident>/states/provision", SET_PROVISION, status=202)
def set_provision_state(call: Call, ident: str, body: ProvisionRequest) -> None:
    with call.db.write() as conn:
        provisioning.request_state(conn, nodes.get(conn, ident, lock=True), body.target)


@routes.put("/v1/nodes/<ident>/states/power", SET_POWER, status=202)
def set_power_state(call: Call, ident: str, query: PowerQuery, body: PowerRequest) -> None:
    reboot = body.target == "rebooting"
    target = Power.ON if reboot else Power(body.target)
    with call.db.write() as conn:
        provisioning.request_power(
            conn, nodes.get(conn, ident, lock=True), target, reboot=reboot, force=query.force
        )
