"""Ports: the network interfaces of nodes. A MAC belongs to one node at most."""

import uuid
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from inventory_api import nodes, port_groups
from inventory_api.records import Records, differences
from inventory_api.tables import nodes as node_table
from inventory_api.tables import ports
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.database import signal_after_commit
from rackwright_common.errors import Conflict, Invalid
from scheduler.ledger import stamps

RECORDS = Records(ports, "port", ("address", "name"))
DEFAULTS: Mapping[str, Any] = {
    "name": None,
    "pxe_enabled": True,
    "physical_network": None,
    "is_smartnic": False,
    "local_link_connection": {},
    "extra": {},
}
_OWN_OR_AT = sa.union_all(
    sa.select(ports).where(ports.c.node_uuid == sa.bindparam("node")),
    sa.select(ports).where(ports.c.address.in_(sa.bindparam("macs", expanding=True))),
)
_INSERT = ports.insert().inline()


def page(
    conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, object], shards: Sequence[str] | None
) -> pages.Page:
    query = sa.select(ports).filter_by(**equal_to)
    if shards:
        in_shards = sa.select(node_table.c.uuid).where(node_table.c.shard.in_(shards))
        query = query.where(ports.c.node_uuid.in_(in_shards))
    return pages.fetch(conn, query, window, ports.c.uuid)


def own_or_at(conn: sa.Connection, node_uuid: str, macs: Collection[str]) -> dict[str, Row]:
    """The node's ports, and whichever others have these addresses."""
    return {port.address: port for port in conn.execute(_OWN_OR_AT, {"node": node_uuid, "macs": list(macs)})}


def create(conn: sa.Connection, node: Row, fields: Mapping[str, Any]) -> Row:
    fields = {**DEFAULTS, "portgroup_uuid": None, **fields, "node_uuid": node.uuid}
    stamps.lock(conn)
    _check(conn, fields, None)
    port = RECORDS.insert(conn, fields)
    _note(conn, node, "port_added", f"Added the port {port.address}.")
    return port


def edit(conn: sa.Connection, port: Row, fields: Mapping[str, Any]) -> Row:
    if not (changed := differences(port, fields)):
        return port
    stamps.lock(conn)
    _check(conn, {**port._asdict(), **changed}, port)
    edited = RECORDS.update(conn, port, changed)
    for node_uuid in {port.node_uuid, edited.node_uuid}:
        message = f"Changed {', '.join(sorted(changed))} of the port {port.address}."
        _note(conn, nodes.get(conn, node_uuid), "port_changed", message)
    return edited


def delete(conn: sa.Connection, node: Row, port: Row) -> None:
    RECORDS.delete(conn, port)
    _note(conn, node, "port_removed", f"Removed the port {port.address}.")


def replace_all(
    conn: sa.Connection, node: Row, present: Mapping[str, Row], wanted: Mapping[str, Mapping[str, Any]]
) -> str:
    """Make the node's ports the `wanted` ones, by address. Returns sentences for the event."""
    added, removed = sorted(wanted.keys() - present.keys()), sorted(present.keys() - wanted.keys())
    for address in removed:
        RECORDS.delete(conn, present[address])
    for address in sorted(wanted.keys() & present.keys()):
        RECORDS.write(conn, present[address], wanted[address])
    if added:
        shared = {"node_uuid": node.uuid, "created_at": clock.now(conn)}
        new = [
            {**DEFAULTS, **wanted[mac], **shared, "address": mac, "uuid": str(uuid.uuid4())} for mac in added
        ]
        conn.execute(_INSERT, new)
    if added or removed:
        signal_after_commit(conn, nodes.BOOT_SIGNAL)
    changes = {"Added": added, "Removed": removed}
    return "".join(f" {verb} ports: {', '.join(macs)}." for verb, macs in changes.items() if macs)


def _check(conn: sa.Connection, fields: Mapping[str, Any], port: Row | None) -> None:
    holder = next(iter(RECORDS.all(conn, address=fields["address"])), None)
    if holder and (port is None or holder.id != port.id):
        owner = nodes.label(nodes.get(conn, holder.node_uuid))
        raise Conflict(f"A port with the MAC address {holder.address} already exists, on node {owner}.")
    link = fields["local_link_connection"]
    if fields["is_smartnic"] and not {"port_id", "hostname"} <= link.keys():
        raise Invalid("local_link_connection: a smart NIC's needs port_id and hostname.")
    if fields["portgroup_uuid"] is None:
        return
    group = port_groups.RECORDS.named_in(conn, fields["portgroup_uuid"], "portgroup_uuid")
    if group.node_uuid != fields["node_uuid"]:
        raise Invalid(f"portgroup_uuid: that group belongs to another node, {group.node_uuid}.")
    if fields["pxe_enabled"] and not group.standalone_ports_supported:
        raise Conflict("A port with pxe_enabled cannot be in a group that has no standalone ports.")
    for member in RECORDS.all(conn, portgroup_uuid=group.uuid):
        if member.physical_network != fields["physical_network"] and (port is None or member.id != port.id):
            raise Conflict(f"The group's other ports are on the physical network {member.physical_network}.")


def _note(conn: sa.Connection, node: Row, action: str, message: str) -> None:
    nodes.change(conn, node)  # So that an inspection which read the old ports starts again.
    events.record(conn, nodes.subject(node), action, message)
    signal_after_commit(conn, nodes.BOOT_SIGNAL)
