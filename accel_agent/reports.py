"""Keeping devices in step with what their host reports. Only what changed is written."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from accel_agent import deployables, devices, health, identity, offers, shapes
from accel_agent.pci.settings import MAX_UNITS
from accel_agent.sightings import Sighting
from accel_agent.tables import devices as device_table
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid
from rackwright_common.http import json_input
from scheduler import hosts
from scheduler.ledger import stamps

MOST_MISSING = 256  # On one host. Beyond that, the oldest that nobody holds are forgotten.
_SIGHTING = TypeAdapter(Sighting)
_COLUMNS = {"address", "route", "serial", "vendor_id", "product_id", "type", "facts", "faults"}


def checked(reported: Sequence[object]) -> tuple[list[Sighting], list[str]]:
    """The devices that can be taken, and what is wrong with each of the others."""
    found: dict[str, Sighting] = {}
    problems, room = [], MAX_UNITS
    for number, entry in enumerate(reported):
        try:
            seen = json_input.validate(_SIGHTING, entry)
            if seen.address in found:
                raise Invalid("Its address is listed twice.")
            if len(seen.units) > room:
                raise Invalid(f"A host may offer at most {MAX_UNITS} units.")
            found[seen.address], room = seen, room - len(seen.units)
        except Invalid as error:
            name = str(entry.get("address", number) if isinstance(entry, dict) else number)[:40]
            problems.append(f"The reported device {name} is left out. {error.message}")
    return list(found.values()), problems[:16]


def record(
    conn: sa.Connection,
    host_uuid: str,
    seen: Sequence[Sighting],
    notes: Sequence[str],
    left_out: Mapping[str, str],
) -> None:
    """`left_out` says why the host keeps the devices on some routes to itself."""
    stamps.lock(conn)
    host, known = hosts.get(conn, host_uuid), devices.on_host(conn, host_uuid)
    for note in notes:
        events.record(conn, hosts.subject(host), "device_note", note, "warning")
    matched, shape, concerns_holders = identity.match(known, seen), shapes.Shapes(conn, host), False
    for each in seen:
        old = matched.get(each.address)
        device = _refresh(conn, old, each) if old else _add(conn, host, each)
        concerns_holders |= shape.follow(device, old, each) or bool(old and old.missing)
        health.examine(conn, device)
    still_here = {device.id for device in matched.values()}
    unreported = [device for device in known if device.id not in still_here]
    gone = [device for device in unreported if device.missing or device.route not in left_out]
    for device in unreported:
        if not device.missing and device.route in left_out:
            _leave_out(conn, device, left_out[device.route])
    for device in gone:
        if not device.missing:
            health.mark_missing(conn, device)
            concerns_holders = True
    for device in gone[: max(0, len(gone) - MOST_MISSING)]:
        if not devices.holders(conn, device):
            devices.forget(conn, device.uuid)
    shape.finish()
    offers.refresh(conn, host_uuid)
    if concerns_holders:  # Leases name addresses, and a guest's device may have to be prepared again.
        hosts.announce_work(conn, [host_uuid])


def _leave_out(conn: sa.Connection, device: Row, why: str) -> None:
    """That is no fault. It stays only while something is known of it that must not be lost."""
    units = deployables.of_devices(conn, [device.id])
    if not (device.quarantine or device.disabled or any(unit.is_held or unit.spent for unit in units)):
        devices.remove(conn, device, f"is no longer listed, because {why}.")
        return
    for unit in units:
        if unit.withheld != why:
            deployables.change(conn, unit, withheld=why)


def _add(conn: sa.Connection, host: Row, seen: Sighting) -> Row:
    row = {"uuid": str(uuid.uuid4()), "host_uuid": host.uuid, "created_at": clock.now(conn)}
    healthy = {"disabled": False, "missing": False, "cleared": [], "vanishings": []}
    conn.execute(device_table.insert(), row | healthy | seen.model_dump(include=_COLUMNS))
    device = devices.get(conn, row["uuid"])
    devices.record(conn, device, "device_found", "was found.")
    if seen.facts.degraded:
        devices.record(conn, device, "device_degraded", f"is degraded: {seen.facts.degraded}.", "warning")
    return device


def _refresh(conn: sa.Connection, old: Row, seen: Sighting) -> Row:
    values = seen.model_dump(include=_COLUMNS)
    values.update(serial=seen.serial or old.serial, missing=False)
    if not (seen.is_silent or seen.units[0].withheld or any(fault.lasting for fault in seen.faults)):
        # A reset starts a GPU's counters again, so an id that has gone may come to mean a new fault.
        values["cleared"] = [each for each in old.cleared if any(fault.id == each for fault in seen.faults)]
    if seen.is_silent or seen.faults:
        values["facts"] = _with_remembered(values["facts"], old.facts)
    if not (changes := {name: value for name, value in values.items() if old._mapping[name] != value}):
        return old
    device = devices.change(conn, old, **changes)
    for news in _news(old, device):
        devices.record(conn, device, *news)
    return device


def _with_remembered(facts: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """What only the vendor's driver knows still holds while that cannot be asked."""
    kept = {name: facts[name] or before.get(name, facts[name]) for name in ("model", "fabric", "links")}
    return facts | kept | {"details": before.get("details", {}) | facts["details"]}


def _news(old: Row, new: Row) -> Iterator[tuple[str, str, events.Level]]:
    if old.missing:
        yield "device_changed", "is back.", "info"
    if old.address != new.address:
        yield "device_changed", f"was at {old.address} before.", "info"
    if (degraded := new.facts["degraded"]) != old.facts.get("degraded"):
        if degraded:
            yield "device_degraded", f"is degraded: {degraded}.", "warning"
        else:
            yield "device_changed", "has its full link again.", "info"
