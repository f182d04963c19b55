"""The routes that ramdisks and hosts post their inventory to."""

from inspector import intake
from inspector.report import Report
from rackwright_common.auth.rules import HOST, Open, Rule
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.models import Output
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes

RAMDISK = Open("A ramdisk has no credential. Only a node that is waiting for a callback is changed.")
AGENT = Rule("introspection:agent", HOST, "Report a host's own inventory.")
routes = Routes()


class Receipt(Output):
    uuid: str


@routes.post("/v1/continue", RAMDISK, body_limit=LARGE_BODY_LIMIT)
def take_callback(call: Call, body: bytes) -> Receipt:
    report = _report(body)
    with call.db.write() as conn:
        if node := intake.from_ramdisk(conn, report, body):
            return Receipt(uuid=node.uuid)
        reason = intake.explain_refusal(conn, report.signals(), call.address)
    raise NotFound(reason, code="no_waiting_node")


@routes.put("/v1/agent/inventory", AGENT, status=202, body_limit=LARGE_BODY_LIMIT)
def take_host_inventory(call: Call, body: bytes) -> Receipt:
    if _report(body).inventory is None:
        raise Invalid("inventory: this field is required.")
    with call.db.write() as conn:
        return Receipt(uuid=intake.from_host(conn, call.host_uuid, body).uuid)


def _report(body: bytes) -> Report:
    raw = json_input.parse(body, allow_nul=True)  # Firmware pads serial numbers with NULs.
    if not isinstance(raw, dict):
        raise Invalid("body: this must be a JSON object.")
    report = Report.model_validate(raw)
    if report.inventory is None and not report.boot_interface:
        why = f" The ramdisk's error: {report.error}" if report.error else ""
        raise Invalid(f"inventory: this field is required, as a JSON object.{why}")
    return report
