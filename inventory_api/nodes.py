"""Node rows. Every change is a compare-and-swap on the row's revision."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api import drivers, offers
from inventory_api.records import Records
from inventory_api.states import Power, Provision
from inventory_api.tables import nodes
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.database import signal_after_commit
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Conflict, Forbidden, Invalid, NotFound, did_you_mean
from rackwright_common.http.models import as_uuid
from scheduler import hosts
from scheduler.ledger import stamps

RECORDS = Records(nodes, "node", ("name",))
BOOT_SIGNAL = "network-boot"  # Which machines may boot the ramdisk has changed.
MOST_TRAITS = 50
_EMPTY: dict[str, Any] = {
    **{name: [] for name in ("traits", "inspected_traits", "unconfirmed_keys")},
    **{name: {} for name in ("driver_info", "sealed_secrets", "driver_internal_info", "intent")},
    **{name: {} for name in ("properties", "extra", "instance_info", "sealed_instance_info", "network_data")},
}
_BY = {key: sa.select(nodes).where(nodes.c[key] == sa.bindparam("ident")) for key in ("uuid", "name")}
# MariaDB locks the index that a row is reached by, and then the row. So every lock goes by the uuid, as
# foreign keys do.
_LOCKED = _BY["uuid"].with_for_update()
_INSERT = nodes.insert().returning(nodes)
_CHANGE = nodes.update().where(nodes.c.uuid == sa.bindparam("row"), nodes.c.revision == sa.bindparam("seen"))
_CHANGE_AND_READ = _CHANGE.returning(nodes)


class NodeChanged(Conflict):
    """Someone else changed the node after it was read."""


def label(node: Row) -> str:
    return str(node.name or node.uuid)


def subject(node: Row) -> events.Subject:
    return events.Subject("node", node.uuid, node.name)


def find(conn: sa.Connection, ident: str, *, lock: bool = False) -> Row | None:
    """By uuid or name."""
    known = as_uuid(ident)
    if known and lock:
        return conn.execute(_LOCKED, {"ident": known}).first()
    node = conn.execute(_BY["uuid" if known else "name"], {"ident": known or ident}).first()
    return find(conn, node.uuid, lock=True) if node and lock else node


def get(conn: sa.Connection, ident: str, *, lock: bool = False) -> Row:
    if node := find(conn, ident, lock=lock):
        return node
    raise NotFound(f"Node {ident} could not be found.")


def get_to_change(conn: sa.Connection, ident: str) -> Row:
    """For a change that may alter what the ledger offers, whose lock must be taken before the node's."""
    stamps.lock(conn)
    return get(conn, ident, lock=True)


def lock_owners(conn: sa.Connection, *idents: str | None) -> Row:
    """Lock the nodes that a port or a group has and will have, and return the last."""
    stamps.lock(conn)  # It also orders those who lock two.
    for ident in idents:
        if not (node := find(conn, ident, lock=True) if ident else None):
            raise Invalid(
                f"node_uuid: there is no node {ident[:255]}."
                if ident
                else "node_uuid: this field is required."
            )
    assert node
    return node


def of_host(conn: sa.Connection, host_uuid: str) -> Row | None:
    return conn.execute(sa.select(nodes).where(nodes.c.host_uuid == host_uuid)).first()


def of_machine(conn: sa.Connection, ident: str) -> Row:
    """By the node's name or uuid, or else its host's."""
    node = find(conn, ident) or ((host := hosts.find(conn, ident)) and of_host(conn, host.uuid))
    if not node:
        names = conn.scalars(sa.select(nodes.c.name).where(nodes.c.name.is_not(None)))
        raise NotFound(f"There is no machine {ident[:255]}.{did_you_mean(ident, names)}")
    return node


def insert(conn: sa.Connection, fields: Mapping[str, Any]) -> Row:
    row = _EMPTY | {"uuid": str(uuid.uuid4()), "provision_state": Provision.ENROLL, "revision": 0}
    row |= {key: value for key, value in fields.items() if value is not None}
    row["created_at"] = clock.now(conn)
    with or_conflict(_clash(fields)):
        if conn.dialect.insert_returning:
            node = conn.execute(_INSERT, row).one()
        else:
            conn.execute(nodes.insert(), row)
            node = get(conn, str(row["uuid"]))
    offers.follow(conn, None, node)
    return node


def change(conn: sa.Connection, node: Row, **values: Any) -> Row:
    now = clock.now(conn)
    if "provision_state" in values:
        values["provision_updated_at"] = now
    if "power_state" in values:
        values.setdefault("power_seen_at", now)
    values |= {"row": node.uuid, "seen": node.revision, "revision": node.revision + 1, "updated_at": now}
    with or_conflict(_clash(values)):
        if conn.dialect.update_returning:
            changed = conn.execute(_CHANGE_AND_READ, values).first()
        else:
            changed = get(conn, node.uuid) if conn.execute(_CHANGE, values).rowcount else None
    if changed is None:
        raise NodeChanged(f"Node {label(node)} was changed meanwhile. Try again.")
    offers.follow(conn, node, changed)
    if changed.step != node.step:
        signal_after_commit(conn, BOOT_SIGNAL)
    return changed


def note(conn: sa.Connection, node: Row, info: Mapping[str, Any]) -> None:
    """Add to a locked node's driver_internal_info without a new revision, so no worker has to start over."""
    noted = node.driver_internal_info | dict(info)
    conn.execute(nodes.update().filter_by(uuid=node.uuid).values(driver_internal_info=noted))


def remove(conn: sa.Connection, node: Row) -> None:
    offers.follow(conn, node, None)
    RECORDS.delete(conn, node)
    signal_after_commit(conn, BOOT_SIGNAL)


def refuse_if_busy(node: Row) -> None:
    if node.step:
        raise Conflict(
            f"Node {label(node)} is busy ({node.provision_state}: {node.step}). Try again afterwards.",
            code="node_busy",
        )


def refuse_if_protected(node: Row) -> None:
    if node.protected:
        raise Forbidden(
            f"Node {label(node)} is protected ({node.protected_reason or 'no reason was given'}). "
            f"To go on: openstack baremetal node unset {label(node)} --protected"
        )


def refuse_if_retired(node: Row) -> None:
    if node.retired:
        raise Conflict(f"Node {label(node)} is retired: {node.retired_reason or 'unset that first.'}")


def checked_traits(traits: Iterable[str]) -> list[str]:
    """As the column holds them."""
    if len(distinct := sorted(set(traits))) > MOST_TRAITS:
        raise Invalid(f"traits: a node has at most {MOST_TRAITS}.")
    return distinct


def went_off(conn: sa.Connection, host: Row) -> bool:
    """Whether the host's BMC has shown it powered off since its last heartbeat."""
    node = of_host(conn, host.uuid)
    if node is None or drivers.named(node.driver).bmc is None:
        return False
    return bool(node.power_state == Power.OFF and node.power_seen_at > host.seen_at)


def _clash(fields: Mapping[str, Any]) -> str:
    ways = {"name": "named", "uuid": "with the uuid", "instance_uuid": "with the instance_uuid"}
    given = [f"{way} {fields[key]}" for key, way in ways.items() if fields.get(key)]
    return f"A node {' or '.join(given)} already exists."
