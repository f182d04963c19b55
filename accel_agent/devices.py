"""Devices, kept in step with what hosts report. Each is a child provider of its host, with one unit."""

import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from accel_agent.tables import accelerator_requests, devices
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, NotFound
from scheduler import hosts
from scheduler.ledger import inventories, providers, stamps, traits
from scheduler.ledger.inventories import Inventory
from scheduler.tables import hosts as host_table

MAX_PER_HOST = 256

_WITH_HOST = sa.select(devices, host_table.c.name.label("hostname")).join(host_table).order_by(devices.c.id)


@dataclass(frozen=True)
class Sighting:
    """One device in a host's report. `facts` are values for the columns that describe it."""

    address: str
    facts: Mapping[str, Any]
    traits: Set[str]


def get(conn: sa.Connection, device_uuid: str) -> Row:
    if device := conn.execute(_WITH_HOST.where(devices.c.uuid == device_uuid)).first():
        return device
    raise NotFound(f"Device {device_uuid} could not be found.")


def listing(
    conn: sa.Connection, *, hostname: str | None, type_: str | None, vendor_id: str | None
) -> list[Row]:
    wanted = {host_table.c.name: hostname, devices.c.type: type_, devices.c.vendor_id: vendor_id}
    return list(
        conn.execute(_WITH_HOST.where(*(column == value for column, value in wanted.items() if value)))
    )


def record_report(conn: sa.Connection, host_uuid: str, sightings: Sequence[Sighting]) -> None:
    """Write only what changed. A device that is gone is withheld and marked, never deleted."""
    stamps.lock(conn)
    host = hosts.get(conn, host_uuid)
    known = {
        device.address: device for device in conn.execute(sa.select(devices).filter_by(host_uuid=host_uuid))
    }
    if len(known.keys() | {seen.address for seen in sightings}) > MAX_PER_HOST:
        raise Conflict(f"A host may have {MAX_PER_HOST} devices, counting those that are missing.")
    for seen in sightings:
        device = known.get(seen.address)
        if device is None:
            _add(conn, host, seen)
        elif not _is_other_card_in_held_slot(conn, device, seen):
            _refresh(conn, host, known.pop(seen.address), seen)
    for device in known.values():
        if not device.missing:
            _mark_missing(conn, host, device)


def _add(conn: sa.Connection, host: Row, seen: Sighting) -> None:
    provider_uuid = providers.create(
        conn, f"{host.name}_{seen.address}", parent_uuid=host.uuid, keeper=providers.Keeper.DEVICE
    )
    place = {"host_uuid": host.uuid, "provider_uuid": provider_uuid, "address": seen.address}
    row = {"uuid": str(uuid.uuid4()), "missing": False, "created_at": clock.now(conn)}
    conn.execute(devices.insert(), {**row, **place, **seen.facts})
    _offer(conn, provider_uuid, seen)
    events.record(conn, hosts.subject(host), "device_found", f"Found {_name(seen.address, seen.facts)}.")


def _refresh(conn: sa.Connection, host: Row, device: Row, seen: Sighting) -> None:
    _offer(conn, device.provider_uuid, seen)
    changes = {
        key: value for key, value in {**seen.facts, "missing": False}.items() if device._mapping[key] != value
    }
    if changes:
        conn.execute(
            devices.update().where(devices.c.id == device.id).values(updated_at=clock.now(conn), **changes)
        )
        what = "is back" if device.missing else f"has another {', '.join(changes)}"
        events.record(
            conn, hosts.subject(host), "device_changed", f"The {_name(seen.address, seen.facts)} {what}."
        )


def _mark_missing(conn: sa.Connection, host: Row, device: Row) -> None:
    conn.execute(
        devices.update().where(devices.c.id == device.id).values(missing=True, updated_at=clock.now(conn))
    )
    inventories.report(conn, device.provider_uuid, {device.resource_class: Inventory(1, 1, reserved=1)})
    holder = conn.scalar(sa.select(accelerator_requests.c.instance_uuid).filter_by(device_uuid=device.uuid))
    held = f" The server {holder} holds it." if holder else ""
    message = f"The {_name(device.address, device._asdict())} is missing and is no longer offered.{held}"
    events.record(conn, hosts.subject(host), "device_missing", message, "error")


def _offer(conn: sa.Connection, provider_uuid: str, seen: Sighting) -> None:
    inventories.report(conn, provider_uuid, {seen.facts["resource_class"]: Inventory(1, 1)})
    traits.report(conn, provider_uuid, seen.traits | {"OWNER_CYBORG"})


def _is_other_card_in_held_slot(conn: sa.Connection, device: Row, seen: Sighting) -> bool:
    """The holder was promised the old card, so that one counts as missing until it is released."""
    same = all(
        device._mapping[key] == seen.facts[key] for key in ("vendor_id", "product_id", "resource_class")
    )
    return not same and inventories.in_use(conn, device.provider_uuid)


def _name(address: str, facts: Mapping[str, Any]) -> str:
    return f"{facts['type']} {facts['vendor_id']}:{facts['product_id']} at {address}"
