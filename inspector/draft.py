"""A node as an inspection will leave it.

Hooks' findings and then rules change this, outside any transaction.
"""

import copy
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from inspector.findings import Findings
from inventory_api import capabilities, drivers, nodes, ports
from rackwright_common.db.columns import Row
from rackwright_common.events import Level

EDITABLE = (
    *("name", "description", "driver", "driver_info", *drivers.CHOSEN, "resource_class", "properties"),
    *("extra", "owner", "lessee", "shard", "conductor_group", "chassis_uuid", "parent_node"),
    *("instance_info", "network_data", "maintenance", "maintenance_reason", "automated_clean"),
)
_READABLE = (*EDITABLE, "uuid", "provision_state", "power_state", "instance_uuid", "retired")
_NEW_PORT = {**ports.DEFAULTS, "uuid": None}


@dataclass
class Draft:
    node: dict[str, Any]  # With secrets masked, and with its traits.
    ports: dict[str, dict[str, Any]]  # By MAC.
    inventory: object
    plugin_data: dict[str, Any]
    warnings: list[str]
    messages: list[tuple[Level, str]] = field(default_factory=list)  # For the event log.
    calls: list[dict[str, Any]] = field(default_factory=list)  # The requests that rules ask for.
    deploys: list[dict[str, Any]] = field(default_factory=list)

    def context(self) -> dict[str, Any]:
        """All that a rule can read."""
        known = {"node": self.node, "inventory": self.inventory, "plugin_data": self.plugin_data}
        return known | {
            "data": flattened(self.inventory, self.plugin_data),
            "ports": list(self.ports.values()),
        }


@dataclass(frozen=True)
class Terms:
    """How far a report may change what the node has."""

    overwrite: bool
    keep_ports: str
    update_pxe_enabled: bool
    foreign_macs: Mapping[str, str]  # Those that get no port, each with the reason.


def flattened(inventory: object, plugin_data: Mapping[str, Any]) -> dict[str, Any]:
    """ironic-inspector's shape."""
    return {**plugin_data, "inventory": inventory}


def fields_of(node: Row) -> dict[str, Any]:
    columns = node._mapping
    return {name: columns[name] for name in _READABLE} | {"traits": node.traits}


def start(node: Row, present: Mapping[str, Row], found: Findings, terms: Terms) -> Draft:
    fields = copy.deepcopy(fields_of(node))
    old = fields["properties"]
    fields["properties"] = properties = _merged(old, found.properties, terms.overwrite)
    capabilities.put(properties, _merged(capabilities.of(old), found.capabilities, terms.overwrite))
    kept = set(node.traits) - set(node.inspected_traits if terms.overwrite else ())
    # Accelerators' traits begin with CUSTOM_, so they are the last to be left out.
    new, room = sorted(found.traits - kept), max(nodes.MOST_TRAITS - len(kept), 0)
    if new[room:]:
        found.warnings.append(
            f"A node has at most {nodes.MOST_TRAITS} traits. Left out: {', '.join(new[room:])}."
        )
    fields["traits"] = sorted({*kept, *new[:room]})
    wanted = _ports(present, found, terms)
    return Draft(fields, wanted, found.raw.get("inventory"), found.plugin_data, found.warnings)


def _merged(old: Mapping[str, Any], new: Mapping[str, Any], overwrite: bool) -> dict[str, Any]:
    return {**old, **new} if overwrite else {**old, **new, **old}


def _ports(present: Mapping[str, Row], found: Findings, terms: Terms) -> dict[str, dict[str, Any]]:
    seen: Set[str] = found.report.nics.keys()
    # A report with no NIC at all says more about the ramdisk's drivers than about the machine.
    keep = {"present": seen, "added": found.new_ports}.get(
        terms.keep_ports if seen else "all", present.keys()
    )
    wanted = {
        mac: {key: port._mapping[key] for key in _NEW_PORT} for mac, port in present.items() if mac in keep
    }
    for mac in sorted(found.new_ports - present.keys()):
        if mac in terms.foreign_macs:
            found.warnings.append(f"No port was made for {mac}: {terms.foreign_macs[mac]}.")
        else:
            wanted[mac] = dict(_NEW_PORT)
    for mac, port in wanted.items():
        told, is_new = dict(found.port_fields.get(mac, {})), mac not in present
        if not (is_new or terms.update_pxe_enabled) or (not is_new and present[mac].portgroup_uuid):
            told.pop("pxe_enabled", None)
        told["extra"] = _merged(port["extra"], told.get("extra", {}), terms.overwrite)
        for key, value in told.items():
            if is_new or terms.overwrite or key in ("extra", "pxe_enabled") or not port[key]:
                port[key] = value
        port["address"] = mac
    return copy.deepcopy(wanted)
