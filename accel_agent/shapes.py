"""Keeping a device's deployables, and their providers, in the shape that its host reports."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from accel_agent import attributes, deployables, devices
from accel_agent.pci.guards import PASSTHROUGH
from accel_agent.sightings import Sighting, UnitSighting
from accel_agent.tables import deployables as table
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from scheduler.ledger import providers, traits
from scheduler.ledger import units as ledger_units
from scheduler.positions import GUEST_ONLY, Position, path_of


class Shapes:
    """For one report of one host, under the ledger's lock."""

    def __init__(self, conn: sa.Connection, host: Row) -> None:
        self._conn, self._host = conn, host
        self._new: dict[str, tuple[Row, Mapping[str, Any]]] = {}  # By the uuids of their providers to be.
        self._known: dict[int, list[Row]] = defaultdict(list)
        for unit in deployables.on_host(conn, host.uuid):
            self._known[unit.device_id].append(unit)

    def follow(self, device: Row, before: Row | None, seen: Sighting) -> bool:
        """Returns whether something changed that a holder of the device needs to know."""
        known, concerns_holder = {_shape(unit): unit for unit in self._known[device.id]}, False
        if self._is_only_unready(device, list(known.values()), seen.units[0]):
            return False
        for unit in seen.units:
            values = unit.model_dump() | {"retired": False}
            if old := known.pop(_shape(unit), None):
                if seen.is_silent or seen.faults:
                    values["traits"] = sorted({*old.traits} - {GUEST_ONLY, PASSTHROUGH} | {*unit.traits})
                if before and _function(before) != _function(device):
                    values["bitstream_id"] = None
                changed = self._update(device, old, values, described=before is device)
                concerns_holder |= old.is_held and not changed.isdisjoint({"address", "handle", "retired"})
            else:
                self._new[str(uuid.uuid4())] = device, values
                self._tell_if_withheld(device, values)
        for old in known.values():
            if not old.is_held:
                deployables.delete(self._conn, old)
            elif not old.retired:
                deployables.change(self._conn, old, retired=True)
                concerns_holder = True
        return concerns_holder

    def finish(self) -> None:
        """When buses are renumbered, devices take each other's names, so all step aside first."""
        conn, host_uuid = self._conn, self._host.uuid
        self._add_new()
        units = deployables.on_host(conn, host_uuid)
        added = (unit for unit in units if unit.provider_uuid in self._new)
        attributes.report_new(conn, {unit.id: _attributes(*self._new[unit.provider_uuid]) for unit in added})
        names = self._names(units)
        moving = (
            unit.provider_uuid for unit in units if unit.name not in (names[unit.id], unit.provider_uuid)
        )
        ledger_units.describe(conn, host_uuid, {each: (each, None) for each in moving})
        places = {
            unit.provider_uuid: (names[unit.id], position)
            for unit, position in zip(units, map(_position, units), strict=True)
            if (unit.name, unit.position) != (names[unit.id], position.encoded())
        }
        ledger_units.describe(conn, host_uuid, places)
        changed = (unit for unit in units if unit.resets == (unit.spent is None))
        ledger_units.set_spent(conn, {unit.provider_uuid: False if unit.resets else None for unit in changed})

    def _names(self, units: Sequence[Row]) -> dict[int, str]:
        plain = {
            unit.id: "_".join(filter(None, (self._host.name[:100], unit.card_address, unit.part[:60])))
            for unit in sorted(units, key=lambda unit: (unit.missing or unit.retired, unit.id))
        }
        own, names = {unit.id: unit for unit in units}, {}
        taken = providers.names_in_use(self._conn, set(plain.values()) - {unit.name for unit in units})
        for number, name in plain.items():
            names[number] = f"{name}_{own[number].uuid[:8]}" if name in taken else name
            taken.add(name)
        return names

    def _is_only_unready(self, device: Row, known: Sequence[Row], first: UnitSighting) -> bool:
        """Until its driver is up, a divided card shows as one withheld whole. Its parts stay."""
        if first.part or not first.withheld or not known or not all(unit.part for unit in known):
            return False
        for unit in known:
            self._update(device, unit, {"withheld": first.withheld}, described=True)
        return True

    def _add_new(self) -> None:
        if not self._new:
            return
        kinds = {key: (values["resource_class"], values["traits"]) for key, (_, values) in self._new.items()}
        ledger_units.create(self._conn, self._host.uuid, kinds)
        shared = {"unavailable": "it is new", "created_at": clock.now(self._conn)}
        rows = [
            {**values, **shared, "uuid": str(uuid.uuid4()), "device_id": device.id, "provider_uuid": key}
            for key, (device, values) in self._new.items()
        ]
        self._conn.execute(table.insert(), rows)

    def _update(self, device: Row, old: Row, values: Mapping[str, Any], *, described: bool) -> set[str]:
        """`described` says that the device's own facts are as before. Returns the columns that changed."""
        changes = {name: value for name, value in values.items() if old._mapping[name] != value}
        if changes:
            deployables.change(self._conn, old, **changes)
        if "traits" in changes:
            traits.report(self._conn, old.provider_uuid, set(values["traits"]))
        if not described or changes.keys() & {"traits", "address"}:
            attributes.report(self._conn, old.id, _attributes(device, old._asdict() | changes))
        if "withheld" in changes and not old.is_held:  # A holder's own processes are no news.
            self._tell_if_withheld(device, values)
        return set(changes)

    def _tell_if_withheld(self, device: Row, values: Mapping[str, Any]) -> None:
        if why := values["withheld"]:
            devices.record(
                self._conn, device, "device_withheld", f"is not offered, because {why}.", "warning"
            )


def _shape(unit: Row | UnitSighting) -> tuple[str, str, str | None]:
    return unit.part, unit.resource_class, unit.vgpu_type


def _function(device: Row) -> object:
    return device.facts.get("details", {}).get("function_id")


def _position(unit: Row) -> Position:
    facts = unit.facts
    path = path_of(unit.card_address, facts["numa_node"], facts.get("bridges", ()))
    if unit.part:  # Links join whole GPUs.
        return Position(unit.address, path)
    return Position(unit.address, path, facts.get("fabric"), tuple(sorted(facts.get("links", {}).items())))


def _attributes(device: Row, unit: Mapping[str, Any]) -> dict[str, str]:
    named = {name: device.facts.get(name) for name in ("model", "slot", "numa_node", "degraded")}
    values = {
        **device.facts.get("details", {}),
        **named,
        "serial": device.serial,
        "address": unit["address"],
        "rc": unit["resource_class"],
        **{f"trait{number}": name for number, name in enumerate(unit["traits"])},
    }
    return {name: str(value)[:255] for name, value in values.items() if value is not None}
