"""Telling which node a machine is, from its MACs, serial number and BMC address.

No one signal can be trusted: BMCs' USB interfaces share a MAC, blades share a serial number and a BMC, and
cards move between machines. A value that several nodes have counts for nothing.
"""

from collections import defaultdict
from collections.abc import Collection, Set
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

import sqlalchemy as sa

from inventory_api.signals import Signals
from inventory_api.tables import node_identifiers, nodes, ports
from rackwright_common.db.columns import Row

Source = Literal["bmc", "machine", "operator", "replacement"]
Value = tuple[str, str]  # Its kind, and its text.
# This many holders prove a value shared. Noting more would make every look-up of it read the whole fleet.
_MOST_HOLDERS = 4

_values: sa.BindParameter[Any] = sa.bindparam("texts", expanding=True)
_uuids: sa.BindParameter[Any] = sa.bindparam("uuids", expanding=True)
_TOLD = sa.select(*node_identifiers.c)
_PORTS: sa.Select[*tuple[Any, ...]] = sa.select(
    ports.c.node_uuid,
    sa.literal_column("'port'"),
    sa.literal_column("'mac'"),
    ports.c.address,
)
_REPLACING: sa.Select[*tuple[Any, ...]] = sa.select(
    nodes.c.uuid, *map(sa.literal_column, ("'replacing'", "''", "''"))
).where(nodes.c.uuid.in_(_uuids), nodes.c.replacing)
_HOLDING = sa.union_all(
    _TOLD.where(node_identifiers.c.value.in_(_values)), _PORTS.where(ports.c.address.in_(_values))
)
_KNOWN = sa.union_all(
    _TOLD.where(node_identifiers.c.node_uuid.in_(_uuids)),
    _PORTS.where(ports.c.node_uuid.in_(_uuids)),
    _REPLACING,
)
_NODES = sa.select(nodes).where(nodes.c.uuid.in_(_uuids)).order_by(nodes.c.id)
_FORGET = node_identifiers.delete().filter_by(node_uuid=sa.bindparam("node"), source=sa.bindparam("told_by"))
_NOTE = node_identifiers.insert()


class Likeness(IntEnum):
    """Of a machine to a node, least first."""

    NONE = 0
    SIBLING = 1  # Other MACs, but its serial number or BMC address: the next blade, or a new motherboard.
    CHANGED = 2  # Its MACs, but another serial number or BMC.
    SAME_BMC = 3
    SAME_SERIAL = 4
    SAME_MACS = 5


@dataclass
class Holdings:
    """Which nodes have each of a machine's values, and who said so."""

    told: dict[Value, set[tuple[str, str]]]  # Node uuids and sources.

    def holders(self, value: Value) -> set[str]:
        return {uuid for uuid, _ in self.told.get(value, ())}

    @property
    def nodes(self) -> set[str]:
        return {uuid for held in self.told.values() for uuid, _ in held}

    @property
    def shared(self) -> set[str]:
        return {value[1] for value in self.told if len(self.holders(value)) > 1}

    def macs_of_other_machines(self, node_uuid: str) -> set[str]:
        macs = ((value, held) for (kind, value), held in self.told.items() if kind == "mac")
        return {
            mac
            for mac, held in macs
            if any(uuid != node_uuid and source == "machine" for uuid, source in held)
        }

    def tells_apart(self, signals: Signals) -> bool:
        """Whether a node with these signals would be recognised again."""
        return bool(_pairs(signals) - self.told.keys())


@dataclass
class Match:
    """`best` is None when nothing matches, and when several nodes match equally."""

    likeness: dict[str, Likeness]  # By node uuid.
    holdings: Holdings

    @property
    def level(self) -> Likeness:
        return max(self.likeness.values(), default=Likeness.NONE)

    @property
    def closest(self) -> list[str]:
        return self.at(self.level) if self.level else []

    @property
    def best(self) -> str | None:
        return self.closest[0] if self.level >= Likeness.SAME_BMC and len(self.closest) == 1 else None

    def at(self, level: Likeness) -> list[str]:
        return [uuid for uuid, likeness in self.likeness.items() if likeness == level]


@dataclass
class _Known:
    """What is known of one node. Only the machine itself lists all its MACs and its firmware's serial."""

    told: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    by_machine: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    sources: set[str] = field(default_factory=set)

    @property
    def has_ports(self) -> bool:
        """Not counting those of hardware that is being replaced."""
        return "port" in self.sources and "replacing" not in self.sources


def match(conn: sa.Connection, seen: Signals) -> Match:
    held = holdings(conn, seen)
    known: dict[str, _Known] = defaultdict(_Known)
    if uuids := sorted(held.nodes):
        for uuid, source, kind, value in conn.execute(_KNOWN, {"uuids": uuids}):
            known[uuid].told[kind].add(value)
            known[uuid].sources.add(source)
            if source == "machine":
                known[uuid].by_machine[kind].add(value)
    shared = held.shared
    found = Match({uuid: _likeness(each, seen, shared) for uuid, each in known.items()}, held)
    # One MAC of another machine may be a USB interface that all have. MACs of two are a conflict.
    donors = [uuid for uuid, each in known.items() if not (each.told["mac"] - shared).isdisjoint(seen.macs)]
    if len(donors) > 1 and found.level < Likeness.SAME_MACS:
        found.likeness = dict.fromkeys(donors, Likeness.CHANGED)
    return found


def _likeness(known: _Known, seen: Signals, shared: Set[str]) -> Likeness:
    same_serial = seen.serial in known.told["serial"] - shared
    same_bmc = not (known.told["bmc"] - shared).isdisjoint(seen.bmc_addresses)
    other_serial = bool(seen.serial and known.by_machine["serial"] - {seen.serial})
    if _macs_agree(known, seen, shared):
        # The card that it booted from may have come out of that node.
        few_agree = 2 * len(known.told["mac"].intersection(seen.macs)) <= len(seen.macs)
        moved = few_agree and _other_bmc(known, seen) and not same_serial
        return Likeness.CHANGED if other_serial or moved else Likeness.SAME_MACS
    if not (same_serial or same_bmc):
        return Likeness.NONE
    if other_serial:
        return Likeness.SIBLING
    if _other_bmc(known, seen):
        return Likeness.NONE
    if not (known.told["mac"] - shared).isdisjoint(seen.macs):
        return Likeness.SAME_MACS
    if seen.macs and (known.by_machine["mac"] or (known.has_ports and not same_serial)):
        return Likeness.SIBLING
    return Likeness.SAME_SERIAL if same_serial else Likeness.SAME_BMC


def _macs_agree(known: _Known, seen: Signals, shared: Set[str]) -> bool:
    macs, listed = set(seen.macs), known.by_machine["mac"]
    common = macs & known.told["mac"]
    if seen.boot_mac in common or (macs and macs in (listed, known.told["mac"])):
        return True
    if not listed:
        return bool(common - shared)
    return seen.boot_mac is None and 2 * len(common - shared) > max(len(macs - shared), len(listed - shared))


def _other_bmc(known: _Known, seen: Signals) -> bool:
    return bool(
        seen.bmc_addresses and known.by_machine["bmc"] and known.told["bmc"].isdisjoint(seen.bmc_addresses)
    )


def holdings(conn: sa.Connection, signals: Signals) -> Holdings:
    wanted, held = _pairs(signals), Holdings({})
    if wanted:
        for uuid, source, kind, value in conn.execute(_HOLDING, {"texts": [value for _, value in wanted]}):
            if (kind, value) in wanted:
                held.told.setdefault((kind, value), set()).add((uuid, source))
    return held


def _pairs(signals: Signals) -> set[Value]:
    return {(kind, value) for kind, values in signals.by_kind().items() for value in values}


def rows(conn: sa.Connection, uuids: Collection[str]) -> list[Row]:
    return list(conn.execute(_NODES, {"uuids": list(uuids)})) if uuids else []


def remember(
    conn: sa.Connection, node_uuid: str, source: Source, signals: Signals, held: Holdings | None = None
) -> None:
    """Replace what `source` said about this node before. `held` spares a second look-up of these signals."""
    held = held or holdings(conn, signals)
    conn.execute(_FORGET, {"node": node_uuid, "told_by": source})
    if kept := [
        pair for pair in sorted(_pairs(signals)) if len(held.holders(pair) - {node_uuid}) < _MOST_HOLDERS
    ]:
        conn.execute(
            _NOTE, [{"node_uuid": node_uuid, "source": source, "kind": k, "value": v} for k, v in kept]
        )


def remembered(conn: sa.Connection, node_uuid: str, source: Source) -> Signals:
    found = conn.execute(_TOLD.filter_by(node_uuid=node_uuid, source=source)).all()
    macs, serials, addresses = (
        sorted(row.value for row in found if row.kind == kind) for kind in ("mac", "serial", "bmc")
    )
    return Signals(tuple(macs), next(iter(serials), None), tuple(addresses))


def sole_owners(conn: sa.Connection, kind: str) -> list[tuple[str, str]]:
    """Each value of this kind that just one node is said to have, with that node."""
    first, last = sa.func.min(node_identifiers.c.node_uuid), sa.func.max(node_identifiers.c.node_uuid)
    query = sa.select(node_identifiers.c.value, first).where(node_identifiers.c.kind == kind)
    return list(conn.execute(query.group_by(node_identifiers.c.value).having(first == last)))


def contradicts(conn: sa.Connection, node: Row, seen: Signals) -> bool:
    """Whether the node's machine, as it described itself, is plainly another."""
    known = remembered(conn, node.uuid, "machine")
    other_serial = bool(known.serial and seen.serial and known.serial != seen.serial)
    other_macs = bool(known.macs and seen.macs and set(known.macs).isdisjoint(seen.macs))
    return other_serial or other_macs


def twin_with_host(conn: sa.Connection, node: Row) -> Row | None:
    """Another node that runs a host on the machine behind this node's BMC."""
    behind_bmc = remembered(conn, node.uuid, "bmc")
    others = rows(conn, holdings(conn, Signals(behind_bmc.macs, behind_bmc.serial)).nodes - {node.uuid})
    # A BMC may give another serial number than the firmware does, so only MACs can rule a match out.
    macs_only = Signals(behind_bmc.macs)
    return next(
        (other for other in others if other.host_uuid and not contradicts(conn, other, macs_only)), None
    )
