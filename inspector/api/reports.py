"""The routes that ramdisks and hosts post their inventory to."""

from typing import Any

from inspector import intake
from inspector.report import Envelope
from inventory_api import nodes, ramdisk_agents, reports
from inventory_api.api.ramdisks import require_provisioning_network
from rackwright_common.auth.rules import HOST, Open, Rule
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Output, UuidText
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes

RAMDISK = Open("A ramdisk has no credential. Only a node that is waiting for a callback is changed.")
AGENT = Rule("introspection:agent", HOST, "Report a host's own inventory.")
routes = Routes(body_limit=LARGE_BODY_LIMIT)
bare_metal_routes = Routes(body_limit=LARGE_BODY_LIMIT)


class Receipt(Output):
    uuid: str


class CallbackQuery(Input):
    node_uuid: UuidText | None = None


class Wanted(Output):
    wanted: bool


@routes.post("/v1/continue", RAMDISK)
def take_callback(call: Call, body: bytes) -> Receipt:
    return Receipt(uuid=_take(call, body, None).uuid)


@bare_metal_routes.post("/v1/continue_inspection", RAMDISK, status=202)
def continue_inspection(call: Call, query: CallbackQuery, body: bytes) -> dict[str, Any]:
    """The agent names no version, and then gets the Introspection API's reply."""
    if (1, 1) < call.version < (1, 84):
        raise NotFound(f"This route needs version 1.84, or none; the request has {call.version}.")
    node = _take(call, body, query.node_uuid)
    if call.version == (1, 1):
        return {"uuid": node.uuid}
    with call.db.write() as conn:
        return ramdisk_agents.welcome(conn, call.runtime, nodes.get(conn, node.uuid, lock=True))


@routes.get("/v1/agent/inventory", AGENT)
def ask_whether_to_report(call: Call) -> Wanted:
    with call.db.read() as conn:
        return Wanted(wanted=intake.is_asked_to_report(intake.node_of_host(conn, call.host_uuid)))


@routes.put("/v1/agent/inventory", AGENT, status=202)
def take_host_inventory(call: Call, body: bytes) -> Receipt:
    envelope, packed = _opened(body)
    if envelope.inventory is None:
        raise Invalid("inventory: this field is required.")
    with call.db.write() as conn:
        return Receipt(uuid=intake.from_host(conn, call.host_uuid, packed).uuid)


def _take(call: Call, body: bytes, node_uuid: str | None) -> Row:
    require_provisioning_network(call)
    return intake.from_ramdisk(call.runtime, intake.Callback(*_opened(body), call.address, node_uuid))


def _opened(body: bytes) -> tuple[Envelope, reports.Packed]:
    raw = json_input.parse_report(body)
    if not isinstance(raw, dict):
        raise Invalid("body: this must be a JSON object.")
    return Envelope.model_validate(raw), reports.Packed.of(raw)
