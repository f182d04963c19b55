"""Enrolling a machine that no node matches."""

from typing import Any

import sqlalchemy as sa
from oslo_config import cfg
from pydantic import TypeAdapter

from inspector.report import Envelope
from inventory_api import drivers, identity, nodes, provisioning, reports
from inventory_api.fields import NodeSettings
from inventory_api.signals import Signals
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, SetupError
from rackwright_common.http import json_input
from rackwright_common.runtime import Runtime

_SETTABLE = {
    "resource_class",
    "description",
    "owner",
    "lessee",
    "shard",
    "conductor_group",
    "inspect_interface",
}


def template(runtime: Runtime) -> dict[str, Any]:
    """The fields that every discovered node gets."""
    options = runtime.conf.discovery
    given = {"inspect_interface": "agent", **options.enroll_node_fields, "driver": options.enroll_node_driver}
    try:
        if others := [
            name
            for name in options.enroll_node_fields
            if name not in _SETTABLE and not name.endswith("_interface")
        ]:
            raise Invalid(f"{others[0]} cannot be set. These can: {', '.join(sorted(_SETTABLE))}.")
        fields = json_input.validate(TypeAdapter(NodeSettings), given).columns()
        fields |= drivers.chosen(fields)
    except Invalid as error:
        raise SetupError(f"[discovery] enroll_node_driver or enroll_node_fields: {error.message}") from None
    return fields


def enrol(
    conn: sa.Connection,
    runtime: Runtime,
    envelope: Envelope,
    packed: reports.Packed,
    found: identity.Match,
    siblings: list[Row],
) -> Row:
    fields, signals = runtime.part(template), envelope.signals
    driver_info = _bmc_address(runtime.conf, fields["driver"], signals)
    marks = {"unconfirmed_keys": list(driver_info), "driver_internal_info": {"auto_discovered": True}}
    work = provisioning.starting(conn, in_place=True, discovered=True) | provisioning.processing(conn)
    node = nodes.insert(conn, fields | marks | work | {"driver_info": driver_info})
    identity.remember(conn, node.uuid, "machine", signals, found.holdings)
    reports.store(conn, node, reports.RAMDISK, packed)
    provisioning.watch_processing(conn, node)
    events.record(conn, nodes.subject(node), "enrolled", f"Discovered: {signals}.", may_repeat=False)
    for sibling in siblings[:1]:
        name = nodes.label(sibling)
        hint = (
            f"The discovered node {node.uuid} has the serial number or BMC address of node {name}, but "
            "other MACs. If it is that machine with a new motherboard, run "
            f"'rackwright node replace {name} --with {node.uuid}'."
        )
        for each in (node, sibling):
            events.record(conn, nodes.subject(each), "resembles", hint, "warning")
    return node


def _bmc_address(conf: cfg.ConfigOpts, driver: str, signals: Signals) -> dict[str, str]:
    by_version = {"6" if ":" in address else "4": address for address in signals.bmc_addresses}
    for version in conf.discovery.enabled_bmc_address_version:
        if address := by_version.get(version):
            if "redfish_address" in drivers.named(driver).properties:
                return {"redfish_address": f"https://[{address}]" if version == "6" else f"https://{address}"}
            return {"ipmi_address": address}
    return {}
