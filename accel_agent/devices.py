"""Devices: the cards that hosts have reported."""

from collections.abc import Mapping

import sqlalchemy as sa

from accel_agent import deployables, offers
from accel_agent.tables import devices
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, NotFound
from scheduler.ledger import stamps
from scheduler.tables import hosts

_ALL = sa.select(devices, hosts.c.name.label("hostname")).join(hosts)
_BY_UUID = _ALL.where(devices.c.uuid == sa.bindparam("device"))
FILTERS = {
    "uuid": devices.c.uuid,
    "type": devices.c.type,
    "vendor": devices.c.vendor_id,
    "hostname": hosts.c.name,
    "address": devices.c.address,
    "serial": devices.c.serial,
}


def get(conn: sa.Connection, device_uuid: str) -> Row:
    if device := conn.execute(_BY_UUID, {"device": device_uuid}).first():
        return device
    raise NotFound(f"Device {device_uuid[:80]} could not be found.")


def page(conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, str]) -> pages.Page:
    query = _ALL.where(*(FILTERS[name] == value for name, value in equal_to.items()))
    return pages.fetch(conn, query, window, devices.c.uuid)


def on_host(conn: sa.Connection, host_uuid: str) -> list[Row]:
    return list(conn.execute(_ALL.where(devices.c.host_uuid == host_uuid).order_by(devices.c.id)))


def status(device: Row) -> str:
    if device.missing or device.quarantine:
        return "missing" if device.missing else "quarantined"
    return "maintaining" if device.disabled else "enabled"


def holders(conn: sa.Connection, device: Row) -> list[str]:
    return sorted({unit.holder for unit in deployables.of_devices(conn, [device.id]) if unit.holder})


def change(conn: sa.Connection, device: Row, **values: object) -> Row:
    conn.execute(devices.update().filter_by(id=device.id).values(updated_at=clock.now(conn), **values))
    return get(conn, device.uuid)


def set_disabled(conn: sa.Connection, device_uuid: str, disabled: bool) -> None:
    """Whoever holds it keeps it."""
    stamps.lock(conn)
    device = get(conn, device_uuid)
    if device.quarantine and not disabled:
        raise Conflict(
            f"The {name(device)} is quarantined: {device.quarantine}. "
            f"Once that is mended, run 'rackwright accelerators clear {device.uuid}'."
        )
    if device.disabled != disabled:
        change(conn, device, disabled=disabled)
        offers.refresh(conn, device.host_uuid)
        word = "disabled" if disabled else "enabled"
        record(conn, device, f"device_{word}", f"was {word}.")


def forget(conn: sa.Connection, device_uuid: str) -> None:
    stamps.lock(conn)
    device = get(conn, device_uuid)
    if not device.missing:
        raise Conflict(
            f"{device.hostname} reports the {name(device)}, so it would come back. "
            "Disable it, or have the host's device file ignore it."
        )
    if held := holders(conn, device):
        raise Conflict(f"The {name(device)} is missing, but {held[0]} still holds it.")
    remove(conn, device, "was forgotten.")


def remove(conn: sa.Connection, device: Row, what: str) -> None:
    for unit in deployables.of_devices(conn, [device.id]):
        deployables.delete(conn, unit)
    conn.execute(devices.delete().filter_by(id=device.id))
    record(conn, device, "device_forgotten", what)


def name(device: Row) -> str:
    """With what a technician needs to find it."""
    labels = {"slot": device.facts.get("slot"), "serial": device.serial}
    known = ", ".join(f"{key} {value}" for key, value in labels.items() if value)
    plain = f"{device.type} {device.vendor_id}:{device.product_id} at {device.address}"
    return f"{plain} ({known})" if known else plain


def record(conn: sa.Connection, device: Row, action: str, what: str, level: events.Level = "info") -> None:
    """In its host's log. `what` completes "The GPU at ..."."""
    subject = events.Subject("host", device.host_uuid, device.hostname)
    events.record(
        conn,
        subject,
        action,
        f"The {name(device)} {what}",
        level,
        details={"device": device.uuid, "address": device.address},
    )


def by_host(conn: sa.Connection, host_uuid: str | None = None) -> dict[str, list[Row]]:
    """Of one host, or of all. One that is missing still counts, until it is forgotten."""
    query = sa.select(devices).order_by(devices.c.address)
    found: dict[str, list[Row]] = {}
    for device in conn.execute(query.filter_by(host_uuid=host_uuid) if host_uuid else query):
        found.setdefault(device.host_uuid, []).append(device)
    return found
