"""Enrolling many nodes at once: all of them or none, and the same list twice changes nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from inventory_api import (
    bmc_access,
    chassis,
    drivers,
    enrolment,
    identity,
    node_secrets,
    nodes,
    port_groups,
    ports,
)
from inventory_api.records import differences
from inventory_api.signals import Signals, host_of, serial_number
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, RackwrightError
from rackwright_common.runtime import Runtime
from rackwright_common.vault import Vault

_MERGED = ("driver_info", "properties", "extra")
_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Entry:
    """Only what the list says. What it leaves out stays as it is on a node that exists."""

    place: str
    fields: dict[str, Any]
    traits: Sequence[str]
    ports: Sequence[dict[str, Any]]
    port_groups: Sequence[dict[str, Any]]
    chassis: dict[str, Any] | None
    fallbacks: Mapping[str, str]  # A username and a password, for a BMC that has none.


def run(
    runtime: Runtime, entries: Sequence[Entry], problems: list[str], *, dry_run: bool
) -> list[dict[str, Any]]:
    """`problems` has those of the rows that could not be made into entries.

    The ledger is locked only by a row that changes a node, so a long import stops no scheduling.
    """
    results: list[dict[str, Any]] = []
    with runtime.db.rehearsal() if dry_run else runtime.db.write() as conn:
        if conn.dialect.name == "postgresql":  # Or plans made for empty tables last as they fill.
            conn.exec_driver_sql("SET LOCAL plan_cache_mode = force_custom_plan")
        batch = _Batch(runtime, conn, entries)
        for entry in entries:
            try:
                results.append(batch.add(entry))
            except RackwrightError as error:
                problems.append(f"{entry.place}: {error.message}")
                if error.code == "duplicate":  # The database found it, and the transaction cannot go on.
                    break
        if problems:
            more = [f"There are {len(problems) - _MOST_PROBLEMS} more."] if problems[_MOST_PROBLEMS:] else []
            raise Invalid("\n".join(["Nothing was imported.", *problems[:_MOST_PROBLEMS], *more]))
    if dry_run:
        return [result | {"uuid": None} if result["action"] == "create" else result for result in results]
    return results


class _Batch:
    def __init__(self, runtime: Runtime, conn: sa.Connection, entries: Sequence[Entry]) -> None:
        self._runtime, self._conn = runtime, conn
        self._places: dict[str, str] = {}  # Of the nodes done so far.
        present = nodes.RECORDS.all(conn)
        # From what names a machine to its node, so that a new machine costs no look-up.
        self._named: dict[object, str] = dict(identity.sole_owners(conn, "mac"))
        self._named |= {port.address: port.node_uuid for port in ports.RECORDS.all(conn)}
        # Blades share a serial number, and then it names none of them.
        listed = Counter(_serial(entry) for entry in entries)
        self._by_serial = {
            serial: uuid for serial, uuid in identity.sole_owners(conn, "serial") if listed[serial] == 1
        }
        for node in present:
            self._note(node)

    def add(self, entry: Entry) -> dict[str, Any]:
        conn, before = self._conn, self._existing(entry)
        if entry.chassis and not chassis.RECORDS.find(conn, entry.chassis["uuid"]):
            chassis.RECORDS.insert(conn, entry.chassis)
        fields = _merged(self._runtime.vault, before, given := _for_driver(before, entry))
        fields["traits"] = nodes.checked_traits([*(before.traits if before else ()), *entry.traits])
        if before is None:
            node = enrolment.create(conn, fields, f"Imported from {entry.place}.")
        else:
            # The file's addresses are the operator's word.
            node = enrolment.edit(conn, before, fields, confirmed=given["driver_info"])
        self._places[node.uuid] = entry.place
        self._note(node)
        new_macs = [port["address"] for port in entry.ports if port["address"] not in self._named]
        self._named |= {port["address"]: node.uuid for port in entry.ports}
        bmc_access.check(self._runtime.conf, node)
        if (
            before is None
            and all(port.keys() == {"address"} for port in entry.ports)
            and not entry.port_groups
        ):
            ports.replace_all(conn, node, {}, {port["address"]: {} for port in entry.ports})
        else:
            self._add_ports(node.uuid, entry)
        kept = before and nodes.get(conn, node.uuid).revision == before.revision
        action = "create" if before is None else "keep" if kept else "update"
        changes = _changes(before, node, new_macs)
        return {
            "place": entry.place,
            "action": action,
            "uuid": node.uuid,
            "name": node.name,
            "changes": changes,
        }

    def _note(self, node: Row) -> None:
        self._named |= dict.fromkeys(
            filter(None, (node.uuid, node.name, drivers.bmc_key(node.driver_info))), node.uuid
        )

    def _existing(self, entry: Entry) -> Row | None:
        fields, bmc = entry.fields, drivers.bmc_key(entry.fields.get("driver_info", {}))
        names: dict[object, str] = {
            fields[key]: f"the {key} {fields[key]}" for key in ("uuid", "name") if fields.get(key)
        }
        names |= {port["address"]: f"the MAC {port['address']}" for port in entry.ports}
        names |= {bmc: f"the BMC {bmc[0]}"} if bmc else {}
        found = {self._named[name]: names[name] for name in reversed(names) if name in self._named}
        serial = _serial(entry)
        if not names and not serial:
            raise Invalid("this has no name, BMC address, MAC or serial number to know the machine by.")
        if not found and not entry.ports and (uuid := self._by_serial.get(serial or "")):
            if not (bmc and drivers.bmc_key(nodes.get(self._conn, uuid).driver_info)):
                found = {uuid: f"the serial number {serial}"}
        elif not names and identity.holdings(self._conn, Signals(serial=serial)).nodes:
            raise Conflict(
                f"the serial number {serial} is not one machine's alone, and the row has nothing else."
            )
        return self._only(found, fields) if found else None

    def _only(self, found: Mapping[str, str], fields: Mapping[str, Any]) -> Row:
        named = {uuid: nodes.get(self._conn, uuid) for uuid in found}
        for uuid, why in found.items():
            if uuid in self._places:
                raise Conflict(f"{why} is also in {self._places[uuid]}.")
        if len(found) > 1:
            raise Conflict(
                ", but ".join(f"{why} is node {nodes.label(named[uuid])}'s" for uuid, why in found.items())
                + "."
            )
        [(uuid, why)] = found.items()
        node = named[uuid]
        renames = node.name and fields.get("name") not in (None, node.name) and fields.get("uuid") != uuid
        if renames or fields.get("uuid") not in (None, uuid):
            raise Conflict(
                f"{why} belongs to node {nodes.label(node)} ({uuid}). Rename or delete that node first."
            )
        return node

    def _add_ports(self, node_uuid: str, entry: Entry) -> None:
        conn = self._conn
        for group in entry.port_groups:
            if not port_groups.RECORDS.find(conn, group["uuid"]):
                port_groups.RECORDS.insert(conn, group | {"node_uuid": node_uuid})
        for fields in entry.ports:
            if port := ports.own_or_at(conn, "", [fields["address"]]).get(fields["address"]):
                ports.edit(conn, port, {key: value for key, value in fields.items() if key != "uuid"})
            else:
                ports.create(conn, nodes.get(conn, node_uuid), fields)


def _serial(entry: Entry) -> str | None:
    return serial_number(entry.fields.get("extra", {}).get("serial_number"))


def _for_driver(node: Row | None, entry: Entry) -> dict[str, Any]:
    """A list that names no driver spells a BMC as IPMI's. A node that has a driver keeps it."""
    info, had = dict(entry.fields.get("driver_info", {})), node.driver_info if node else {}
    guess = next((kind for kind in ("redfish", "ipmi") if f"{kind}_address" in info), drivers.MANUAL)
    driver = entry.fields.get("driver") or (node.driver if node and node.driver != drivers.MANUAL else guess)
    offered = drivers.named(driver).properties
    if "driver" not in entry.fields and "redfish_address" in offered:
        if host_of(info.get("ipmi_address")) == host_of(had.get("redfish_address")):
            info.pop("ipmi_address", None)  # The node's has its scheme and port.
        spelled = {key: key.replace("ipmi_", "redfish_") for key in info}
        info = {spelled[key] if spelled[key] in offered else key: value for key, value in info.items()}
    for key in offered:
        if (fallback := entry.fallbacks.get(key.partition("_")[2])) and not had.get(key):
            info.setdefault(key, fallback)
    return entry.fields | {"driver": driver, "driver_info": info}


def _changes(before: Row | None, node: Row, new_macs: list[str]) -> list[str]:
    if before is None:
        nameless = not (new_macs or drivers.bmc_key(node.driver_info) or node.extra.get("serial_number"))
        return ["no BMC, MAC or serial number"] if nameless else []
    changes = []
    for name, new in differences(before, node._asdict()).items():
        old = before._mapping[name]
        if name.startswith("sealed_"):
            changes += [f"new {key}" for key in new if key in old and new[key] != old[key]]
        elif name in _MERGED:
            changes += [
                f"{key}: {old.get(key, '-')} -> {each}" for key, each in new.items() if each != old.get(key)
            ]
        elif name not in ("revision", "updated_at", "unconfirmed_keys"):
            changes.append(f"{name}: {old or '-'} -> {new}")
    return [*changes, *(f"port {mac}" for mac in new_macs)]


def _merged(vault: Vault, node: Row | None, given: Mapping[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in given.items() if node is None or key != "uuid"}
    for key in _MERGED:
        fields[key] = (node._mapping[key] if node else {}) | given.get(key, {})
    before = node.sealed_secrets if node else {}
    for key, sealed in before.items():  # Sealing it again would look like a change.
        if key in given.get("driver_info", ()) and vault.holds(sealed, str(fields["driver_info"][key])):
            fields["driver_info"][key] = node_secrets.MASK
    if "instance_info" in fields:
        fields |= node_secrets.seal_instance_info(vault, fields["instance_info"], node)
    return fields | node_secrets.seal(vault, fields["driver_info"], before)
