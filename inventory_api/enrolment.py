"""What an operator does to a node's record: enrol it, edit it, delete it."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api import allocations, chassis, drivers, identity, nodes, power_sync
from inventory_api.records import differences
from inventory_api.signals import Signals, host_of
from inventory_api.states import Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, some
from scheduler import hosts
from scheduler.ledger import stamps

_NOT_SHOWN = {
    "sealed_secrets": "driver_info",
    "sealed_instance_info": "instance_info",
    "unconfirmed_keys": "driver_info",
    "fault": "maintenance",
    "inspected_traits": "traits",
}


def create(conn: sa.Connection, fields: Mapping[str, Any], why: str) -> Row:
    fields = {**fields, **_resolved(conn, fields, fields.get("uuid"))}
    node = nodes.insert(conn, fields | drivers.chosen(fields))
    if (told := _told_by_operator(node)) != Signals():
        identity.remember(conn, node.uuid, "operator", told)
    power_sync.watch(conn, node)
    events.record(conn, nodes.subject(node), "enrolled", why, may_repeat=False)
    return node


def edit(
    conn: sa.Connection,
    node: Row,
    fields: Mapping[str, Any],
    *,
    confirmed: Collection[str] = (),
    by_rule: bool = False,
) -> Row:
    """`fields` may hold unchanged values. `confirmed` names keys of driver_info that were set by name."""
    fields = {**fields, **drivers.chosen({**node._asdict(), **fields})}
    info = fields.get("driver_info", node.driver_info)
    fields["unconfirmed_keys"] = [
        key
        for key in node.unconfirmed_keys
        if key not in confirmed and info.get(key) == node.driver_info.get(key)
    ]
    if by_rule:
        new = [key for key, value in drivers.addresses(info).items() if value != node.driver_info.get(key)]
        fields["unconfirmed_keys"] += filter(drivers.names_host, new)
    if not (changed := differences(node, fields)):
        return node
    stamps.lock(conn)
    if not (by_rule or changed.keys().isdisjoint({"driver", *drivers.CHOSEN})):
        nodes.refuse_if_busy(node)
    _refuse_untimely(conn, node, changed)
    changed |= _resolved(conn, changed, node.uuid) | _consequences(node, changed)
    before, node = node, nodes.change(conn, node, **changed)
    if _told_by_operator(node) != _told_by_operator(before):
        identity.remember(conn, node.uuid, "operator", _told_by_operator(node))
    if drivers.addresses(node.driver_info) != drivers.addresses(before.driver_info):
        identity.remember(conn, node.uuid, "bmc", Signals())  # It was said by another BMC.
    if not changed.keys().isdisjoint(
        {"driver", "driver_info", "sealed_secrets", "unconfirmed_keys", "maintenance"}
    ):
        power_sync.watch(conn, node)
    if "instance_uuid" in changed and before.allocation_uuid:
        node = allocations.delete(conn, allocations.RECORDS.get(conn, before.allocation_uuid)) or node
    names = sorted({_NOT_SHOWN.get(key, key) for key in differences(before, changed)} - {"power_failures"})
    events.record(conn, nodes.subject(node), "changed", f"Changed {', '.join(names)}.")
    return node


def delete(conn: sa.Connection, node: Row) -> None:
    nodes.refuse_if_busy(node)
    nodes.refuse_if_protected(node)
    name = nodes.label(node)
    if node.host_uuid:
        raise Conflict(f"Node {name} runs the host {hosts.get(conn, node.host_uuid).name}, so it must stay.")
    if node.provision_state == Provision.ACTIVE and not node.maintenance:
        raise Conflict(f"Node {name} is active. Undeploy it, or put it in maintenance to delete it as it is.")
    if node.instance_uuid and not node.maintenance:
        raise Conflict(f"Node {name} is associated with the instance {node.instance_uuid}. Unset that first.")
    if children := nodes.RECORDS.all(conn, parent_node=node.uuid):
        raise Conflict(f"Node {name} is the parent of {some(list(map(nodes.label, children)))}.")
    if node.allocation_uuid:
        allocations.RECORDS.delete(conn, allocations.RECORDS.get(conn, node.allocation_uuid))
    nodes.remove(conn, node)
    events.record(conn, nodes.subject(node), "deleted", "Deleted.")


def set_traits(conn: sa.Connection, node: Row, traits: Collection[str]) -> None:
    inspected = [each for each in node.inspected_traits if each in traits]
    edit(conn, node, {"traits": nodes.checked_traits(traits), "inspected_traits": inspected})


def _refuse_untimely(conn: sa.Connection, node: Row, changed: Mapping[str, Any]) -> None:
    name = nodes.label(node)
    if "instance_uuid" in changed and node.host_uuid:
        raise Conflict(
            f"Node {name} runs the host {hosts.get(conn, node.host_uuid).name}, which is its instance."
        )
    if changed.get("instance_uuid") and node.instance_uuid:
        raise Conflict(f"Node {name} is associated with the instance {node.instance_uuid}. Unset that first.")
    if changed.get("protected") and node.provision_state != Provision.ACTIVE:
        raise Conflict(f"Node {name} is '{node.provision_state}', and only an active node can be protected.")
    if changed.get("retired") and node.provision_state == Provision.AVAILABLE:
        raise Conflict(f"Node {name} is available. Make it manageable before it is retired.")
    for flag in ("protected", "retired"):
        if changed.get(f"{flag}_reason") and not changed.get(flag, node._mapping[flag]):
            raise Invalid(f"{flag}_reason: the node is not {flag}.")


def _consequences(node: Row, changed: Mapping[str, Any]) -> dict[str, Any]:
    ended = [flag for flag in ("protected", "retired", "maintenance") if changed.get(flag) is False]
    values: dict[str, Any] = {f"{flag}_reason": None for flag in ended}
    if node.fault and not changed.keys().isdisjoint({"maintenance", "maintenance_reason"}):
        values |= {"fault": None, "power_failures": 0}  # The operator has taken the matter over.
    return values


def _resolved(conn: sa.Connection, fields: Mapping[str, Any], own_uuid: str | None) -> dict[str, Any]:
    """Check what the fields refer to."""
    if fields.get("chassis_uuid") or fields.get("parent_node"):
        stamps.lock(conn)  # As those do who delete them.
    if fields.get("chassis_uuid"):
        chassis.RECORDS.named_in(conn, fields["chassis_uuid"], "chassis_uuid")
    if not fields.get("parent_node"):
        return {}
    parent = ancestor = nodes.RECORDS.named_in(conn, fields["parent_node"], "parent_node")
    while ancestor.uuid != own_uuid:
        if ancestor.parent_node is None:
            return {"parent_node": parent.uuid}
        ancestor = nodes.get(conn, ancestor.parent_node)
    raise Invalid("parent_node: a node cannot be its own ancestor.")


def _told_by_operator(node: Row) -> Signals:
    """So that a node with no ports is recognised although its BMC is out of reach."""
    given = {key: value for key, value in node.driver_info.items() if key not in node.unconfirmed_keys}
    addresses = [host_of(value) for key, value in drivers.addresses(given).items() if drivers.names_host(key)]
    return Signals.of(serial=node.extra.get("serial_number"), bmc_addresses=addresses)
