"""Node rows. Every change is a compare-and-swap on the row's revision."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api import drivers
from inventory_api.states import Power, Provision
from inventory_api.tables import node_inventories, nodes
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict, upsert
from rackwright_common.errors import Conflict, Invalid, NotFound
from rackwright_common.http.models import as_uuid
from scheduler import hosts


class NodeChanged(Conflict):
    """Someone else changed the node after it was read."""


def label(node: Row) -> str:
    return str(node.name or node.uuid)


def subject(node: Row) -> events.Subject:
    return events.Subject("node", node.uuid, node.name)


def find(conn: sa.Connection, ident: str, *, lock: bool = False) -> Row | None:
    """By uuid or name."""
    query = sa.select(nodes).where(
        nodes.c.uuid == known if (known := as_uuid(ident)) else nodes.c.name == ident
    )
    return conn.execute(query.with_for_update() if lock else query).first()


def get(conn: sa.Connection, ident: str, *, lock: bool = False) -> Row:
    if node := find(conn, ident, lock=lock):
        return node
    raise NotFound(f"Node {ident} could not be found.")


def of_host(conn: sa.Connection, host_uuid: str) -> Row | None:
    return conn.execute(sa.select(nodes).where(nodes.c.host_uuid == host_uuid)).first()


def page(conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, object]) -> pages.Page:
    return pages.fetch(conn, sa.select(nodes).filter_by(**equal_to), window, nodes.c.uuid)


def create(conn: sa.Connection, fields: Mapping[str, Any], why: str) -> Row:
    defaults = {
        "uuid": str(uuid.uuid4()),
        "provision_state": Provision.ENROLL,
        "driver_info": {},
        "sealed_secrets": {},
        "properties": {},
        "extra": {},
    }
    row = defaults | {key: value for key, value in fields.items() if value is not None}
    row["inspect_interface"] = _inspect_interface(fields)
    clash = f"A node named {row['name']}, or with this uuid," if "name" in row else "A node with this uuid"
    with or_conflict(f"{clash} already exists."):
        conn.execute(nodes.insert(), row | {"revision": 0, "created_at": clock.now(conn)})
    node = get(conn, str(row["uuid"]))
    events.record(conn, subject(node), "enrolled", why)
    return node


def edit(conn: sa.Connection, node: Row, fields: Mapping[str, Any]) -> Row:
    """Apply an operator's changes. `fields` holds all that can be edited, changed or not."""
    fields = {**fields, "inspect_interface": _inspect_interface(fields)}
    changed = {key: value for key, value in fields.items() if value != node._mapping[key]}
    if not changed:
        return node
    if not changed.keys().isdisjoint({"driver", "inspect_interface"}):
        refuse_if_busy(node)
    with or_conflict(f"A node named {fields['name']} already exists."):
        node = change(conn, node, **changed)
    names = sorted({"driver_info" if key == "sealed_secrets" else key for key in changed})
    events.record(conn, subject(node), "changed", f"Changed {', '.join(names)}.")
    return node


def change(conn: sa.Connection, node: Row, **values: Any) -> Row:
    now = clock.now(conn)
    if "provision_state" in values:
        values["provision_updated_at"] = now
    if "power_state" in values:
        values["power_seen_at"] = now
    unchanged = nodes.update().where(nodes.c.id == node.id, nodes.c.revision == node.revision)
    if not conn.execute(unchanged.values(revision=node.revision + 1, updated_at=now, **values)).rowcount:
        raise NodeChanged(f"Node {label(node)} was changed meanwhile. Try again.")
    return get(conn, node.uuid)


def delete(conn: sa.Connection, node: Row) -> None:
    refuse_if_busy(node)
    if node.host_uuid:
        raise Conflict(
            f"Node {label(node)} runs the host {hosts.get(conn, node.host_uuid).name}, so it must stay."
        )
    conn.execute(nodes.delete().where(nodes.c.id == node.id))
    events.record(conn, subject(node), "deleted", "Deleted.")


def refuse_if_busy(node: Row) -> None:
    if node.step:
        raise Conflict(
            f"Node {label(node)} is busy ({node.provision_state}: {node.step}). Try again afterwards.",
            code="node_busy",
        )


def went_off(conn: sa.Connection, host: Row) -> bool:
    """Whether the host's BMC has shown it powered off since its last heartbeat."""
    node = of_host(conn, host.uuid)
    if node is None or drivers.named(node.driver).bmc is None:
        return False
    return bool(node.power_state == Power.OFF and node.power_seen_at > host.seen_at)


def store_inventory(conn: sa.Connection, node: Row, inventory: object, plugin_data: object) -> None:
    document = {"document": json.dumps({"inventory": inventory, "plugin_data": plugin_data}).encode()}
    upsert(conn, node_inventories, {"node_uuid": node.uuid, **document}, document)


def inventory(conn: sa.Connection, node: Row) -> dict[str, Any]:
    stored = conn.scalar(
        sa.select(node_inventories.c.document).where(node_inventories.c.node_uuid == node.uuid)
    )
    if stored is None:
        raise NotFound(f"Node {label(node)} has no inventory yet. Inspect it first.")
    return dict(json.loads(stored))


def _inspect_interface(fields: Mapping[str, Any]) -> str:
    offered = drivers.named(fields["driver"]).inspect_interfaces
    chosen: str = fields.get("inspect_interface") or offered[0]
    if chosen not in offered:
        raise Invalid(f"inspect_interface: the driver {fields['driver']} has only {', '.join(offered)}.")
    return chosen
