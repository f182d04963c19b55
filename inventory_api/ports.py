"""Ports: the network interfaces of nodes. A MAC belongs to one node at most."""

import uuid
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api import nodes
from inventory_api.tables import ports
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import NotFound


def get(conn: sa.Connection, port_uuid: str) -> Row:
    if port := conn.execute(sa.select(ports).where(ports.c.uuid == port_uuid.lower())).first():
        return port
    raise NotFound(f"Port {port_uuid} could not be found.")


def page(conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, object]) -> pages.Page:
    return pages.fetch(conn, sa.select(ports).filter_by(**equal_to), window, ports.c.uuid)


def create(conn: sa.Connection, node: Row, address: str, pxe_enabled: bool, extra: Mapping[str, Any]) -> Row:
    new = str(uuid.uuid4())
    row = {
        "uuid": new,
        "node_uuid": node.uuid,
        "address": address,
        "pxe_enabled": pxe_enabled,
        "extra": extra,
    }
    with or_conflict(f"A port with the MAC address {address} already exists."):
        conn.execute(ports.insert(), row | {"created_at": clock.now(conn)})
    events.record(conn, nodes.subject(node), "port_added", f"Added the port {address}.")
    return get(conn, new)


def delete(conn: sa.Connection, port: Row) -> None:
    node = nodes.get(conn, port.node_uuid, lock=True)
    conn.execute(ports.delete().where(ports.c.id == port.id))
    events.record(conn, nodes.subject(node), "port_removed", f"Removed the port {port.address}.")


def ensure(conn: sa.Connection, node: Row, boots_from: Mapping[str, bool]) -> list[str]:
    """Give the node a port for each MAC. Returns a warning for each that another node has."""
    known = {
        port.address: port for port in conn.execute(sa.select(ports).where(ports.c.address.in_(boots_from)))
    }
    warnings = []
    for address, pxe_enabled in boots_from.items():
        port = known.get(address)
        if port is None:
            create(conn, node, address, pxe_enabled, {})
        elif port.node_uuid != node.uuid:
            owner = nodes.label(nodes.get(conn, port.node_uuid))
            warnings.append(f"No port was made for {address}: node {owner} has it.")
        elif pxe_enabled and not port.pxe_enabled:
            conn.execute(ports.update().where(ports.c.id == port.id).values(pxe_enabled=True))
    return warnings
