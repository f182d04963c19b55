"""Running a stored report through the hooks, and writing what they found on its node."""

import logging
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inspector import intake
from inspector.findings import Findings, Hook, InspectionFailed
from inspector.report import Report
from inspector.tables import inspection_reports as reports
from inventory_api import identity, nodes, ports, provisioning
from inventory_api.states import Step
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.http import json_input
from rackwright_common.plugins import Plugins
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Run
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

HOOKS = Plugins[Hook]("inspector.hooks", "HOOK", "rackwright.inspection_hooks")
_REPORTS_KEPT = 10  # For each node and source.


def enabled_hooks(runtime: Runtime) -> dict[str, Hook]:
    return HOOKS.named(runtime.conf.processing.processing_hooks, "[processing] processing_hooks")


def process(run: Run) -> Outcome:
    with run.runtime.db.read() as conn:
        waiting = sa.select(reports).filter_by(node_uuid=run.subject, processed=False).order_by(reports.c.id)
        stored = conn.execute(waiting.limit(1)).first()
    if stored is None:
        return Done()
    found, failure = _run_hooks(run.runtime, stored.body)
    with run.write() as conn:
        node = nodes.find(conn, run.subject, lock=True)
        if node is None:
            return Done()
        _mark_processed(conn, stored)
        if stored.source == intake.HOST:
            _apply_from_host(conn, node, found, failure)
        elif node.step != Step.PROCESS_CALLBACK:
            events.record(
                conn, nodes.subject(node), "report_dropped", "Its inspection had already ended.", "warning"
            )
        elif failure:
            provisioning.fail(conn, node, failure, power_off=True)
        else:
            identity.remember(conn, node.uuid, "machine", found.report.signals())
            provisioning.callback_processed(conn, _apply(conn, node, found, "the ramdisk", overwrite=True))
    return Again()


def _run_hooks(runtime: Runtime, body: bytes) -> tuple[Findings, str | None]:
    raw, warnings = json_input.parse(body, allow_nul=True), list[str]()
    found = Findings(runtime.conf, raw, Report.model_validate(raw, context=warnings), warnings=warnings)
    for name, hook in runtime.part(enabled_hooks).items():
        try:
            hook(found)
        except InspectionFailed as failure:
            return found, str(failure)
        except Exception as error:  # It would fail the same way on every retry.
            LOG.exception("The hook %s failed.", name)
            return found, f"The hook {name} failed with {type(error).__name__}: {error}"
    return found, None


def _apply_from_host(conn: sa.Connection, node: Row, found: Findings, failure: str | None) -> None:
    if failure:
        events.record(conn, nodes.subject(node), "report_dropped", failure, "warning")
        return
    # A host keeps the identity that it joined with, or it could pose as a machine that has yet to join.
    own = identity.remembered(conn, node.uuid, "machine").macs
    found.ports = {mac: boots for mac, boots in found.ports.items() if mac in own}
    # A ramdisk reads the firmware's tables and sees more than a running kernel shows.
    _apply(conn, node, found, "its running host", overwrite=node.inspection_finished_at is None)


def _apply(conn: sa.Connection, node: Row, found: Findings, origin: str, *, overwrite: bool) -> Row:
    old_capabilities = _parse_capabilities(node.properties.get("capabilities"))
    properties = _merged(node.properties, found.properties, overwrite)
    if capabilities := _merged(old_capabilities, found.capabilities, overwrite):
        properties["capabilities"] = ",".join(
            f"{name}:{value}" for name, value in sorted(capabilities.items())
        )
    node = nodes.change(conn, node, properties=properties)
    # The logs are bulky, and stay in the stored report.
    plugin_data = {key: value for key, value in found.raw.items() if key not in ("inventory", "logs")}
    nodes.store_inventory(conn, node, found.raw.get("inventory"), plugin_data)

    if warnings := [*found.warnings, *ports.ensure(conn, node, found.ports)]:
        events.record(
            conn, nodes.subject(node), "inventory_warning", " ".join(dict.fromkeys(warnings)), "warning"
        )
    events.record(conn, nodes.subject(node), "inventory", f"Stored the inventory from {origin}.")
    return node


def _merged(old: Mapping[str, Any], new: Mapping[str, Any], overwrite: bool) -> dict[str, Any]:
    return {**old, **new} if overwrite else {**new, **old}


def _parse_capabilities(value: object) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    pairs = (entry.partition(":") for entry in str(value or "").split(","))
    return {name.strip(): setting.strip() for name, _, setting in pairs if name.strip()}


def _mark_processed(conn: sa.Connection, stored: Row) -> None:
    conn.execute(reports.update().where(reports.c.id == stored.id).values(processed=True))
    kin = sa.select(reports.c.id).filter_by(node_uuid=stored.node_uuid, source=stored.source, processed=True)
    if old := list(conn.scalars(kin.order_by(reports.c.id.desc()).offset(_REPORTS_KEPT))):
        conn.execute(reports.delete().where(reports.c.id.in_(old)))
