"""Checking what rules made of a draft, as if an operator had asked for it, and guarding the BMC's address."""

from typing import Any

from pydantic import TypeAdapter

from inspector import draft as drafts
from inspector.draft import Draft
from inventory_api import drivers, ports
from inventory_api.fields import FixedInterfaces, NodeSettings, PortDetails
from inventory_api.signals import host_of
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http import json_input
from scheduler.vocabulary import Trait

_NODE, _PORT, _TRAITS = (
    TypeAdapter(NodeSettings),
    TypeAdapter(PortDetails),
    TypeAdapter(dict[str, list[Trait]]),
)


def edits(node: Row, draft: Draft) -> dict[str, Any]:
    """The node's changed fields, besides its properties and traits."""
    before = drafts.fields_of(node)
    settable = {*drafts.EDITABLE, *FixedInterfaces.model_fields}
    try:
        for name in (draft.node.keys() | before.keys()) - settable - {"traits"}:
            if draft.node.get(name) != before.get(name):
                raise Invalid(f"{name[:80]}: a rule cannot set this.")
        given = {name: value for name, value in draft.node.items() if name in settable}
        json_input.check_storable(given)
        fields = json_input.validate(_NODE, given).columns()
        json_input.validate(_TRAITS, {"traits": draft.node["traits"]})
        for mac, port in draft.ports.items():
            details = {key: value for key, value in port.items() if key not in ("uuid", "address")}
            draft.ports[mac] = {**ports.DEFAULTS, **port, **json_input.validate(_PORT, details).model_dump()}
    except Invalid as error:
        raise Invalid(f"The rules left the node with a bad value. {error.message}") from None
    draft.node["properties"] = fields["properties"]
    fields["driver_info"] = _with_address_kept(node, fields["driver_info"], draft.warnings)
    return {
        name: fields[name]
        for name in drafts.EDITABLE
        if name != "properties" and fields[name] != before[name]
    }


def _with_address_kept(node: Row, wanted: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    """Rules work on what a stranger posted, so they may give a node a first BMC address but no other."""
    had = {} if node.intent.get("discovered") else drivers.addresses(node.driver_info)
    hosts = {host_of(value) for key, value in had.items() if drivers.names_host(key)}
    if not hosts:
        return wanted
    kept = wanted | had
    for key, value in drivers.addresses(wanted).items():
        # The same BMC may be named for another driver. A new port or system would be another machine.
        is_first_of_driver = not any(old.split("_")[0] == key.split("_")[0] for old in had)
        if key not in had and not (
            host_of(value) in hosts if drivers.names_host(key) else is_first_of_driver
        ):
            del kept[key]
    if kept != wanted:
        warnings.append("A rule would have changed the BMC's address. It was left as it is.")
    return kept
