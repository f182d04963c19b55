"""Telling which node a machine is, from its MACs, serial number and BMC address."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from inventory_api.tables import node_identifiers, nodes, ports
from rackwright_common.db.columns import Row

Source = Literal["bmc", "machine"]

_MOST_MACS = 256
# What vendors leave in the serial number field when they do not fill it in.
_PLACEHOLDER = re.compile(
    r"(.)\1*|0?1234567890?|none|null|n/?a|unknown|default string|not (specified|available|applicable)"
    r"|to be filled.*|(system|chassis) serial number",
    re.IGNORECASE,
)


def mac_address(text: object) -> str | None:
    """The canonical spelling of a 48-bit address, in any usual notation or PXELINUX's; otherwise None."""
    if not isinstance(text, str):
        return None
    digits = re.sub(r"[-:.]", "", text.strip().lower())
    digits = digits.removeprefix("01") if len(digits) == 14 and text.startswith("01-") else digits
    if not re.fullmatch(r"[0-9a-f]{12}", digits) or digits in ("0" * 12, "f" * 12):
        return None
    return ":".join(digits[start : start + 2] for start in range(0, 12, 2))


@dataclass(frozen=True)
class Signals:
    macs: tuple[str, ...]
    serial: str | None
    bmc_addresses: tuple[str, ...]

    @classmethod
    def of(cls, *, macs: Iterable[object], serial: object, bmc_addresses: Iterable[object] = ()) -> "Signals":
        """Keep only the values that can identify a machine."""
        number = serial.replace("\0", "").strip()[:255] if isinstance(serial, str) else ""
        return cls(
            tuple(sorted(set(filter(None, map(mac_address, macs))))[:_MOST_MACS]),
            number if number and number.isprintable() and not _PLACEHOLDER.fullmatch(number) else None,
            tuple(sorted(set(filter(None, map(_ip_address, bmc_addresses))))),
        )

    def by_strength(self) -> dict[str, tuple[str, ...]]:
        return {"mac": self.macs, "serial": (self.serial,) if self.serial else (), "bmc": self.bmc_addresses}

    def __str__(self) -> str:
        labels = {"mac": "MAC", "serial": "serial number", "bmc": "BMC address"}
        known = [
            f"{labels[kind]} {', '.join(values[:8])}" for kind, values in self.by_strength().items() if values
        ]
        return "; ".join(known) or "no MAC, serial number or BMC address"


def remember(conn: sa.Connection, node_uuid: str, source: Source, signals: Signals) -> None:
    """Replace what `source` said about this node before."""
    key = {"node_uuid": node_uuid, "source": source}
    conn.execute(node_identifiers.delete().filter_by(**key))
    if rows := [key | {"kind": k, "value": v} for k, values in signals.by_strength().items() for v in values]:
        conn.execute(node_identifiers.insert(), rows)


def remembered(conn: sa.Connection, node_uuid: str, source: Source) -> Signals:
    rows = conn.execute(sa.select(node_identifiers).filter_by(node_uuid=node_uuid, source=source)).all()
    macs, serials, addresses = (
        [row.value for row in rows if row.kind == kind] for kind in ("mac", "serial", "bmc")
    )
    return Signals(tuple(macs), next(iter(serials), None), tuple(addresses))


def candidates(conn: sa.Connection, signals: Signals) -> Iterator[tuple[str, list[Row]]]:
    """Each kind of signal that matches any node, strongest first, with those nodes."""
    for kind, values in signals.by_strength().items():
        told = node_identifiers.c.kind == kind, node_identifiers.c.value.in_(values)
        uuids = set(conn.scalars(sa.select(node_identifiers.c.node_uuid).where(*told))) if values else set()
        if kind == "mac":
            uuids.update(conn.scalars(sa.select(ports.c.node_uuid).where(ports.c.address.in_(values))))
        if uuids:
            yield kind, list(conn.execute(sa.select(nodes).where(nodes.c.uuid.in_(uuids))))


def contradicts(conn: sa.Connection, node: Row, seen: Signals) -> bool:
    """Two machines can share a MAC or a chassis's serial number, but the other signal tells them apart."""
    known = remembered(conn, node.uuid, "machine")
    other_serial = bool(known.serial and seen.serial and known.serial != seen.serial)
    other_macs = bool(known.macs and seen.macs and set(known.macs).isdisjoint(seen.macs))
    return other_serial or other_macs


def twin_with_host(conn: sa.Connection, node: Row) -> Row | None:
    """Another node that runs a host on the machine behind this node's BMC."""
    behind_bmc = remembered(conn, node.uuid, "bmc")
    # A BMC may give another serial number than the firmware does, so only MACs can rule a match out.
    macs_only = Signals(behind_bmc.macs, None, ())
    others = (other for kind, found in candidates(conn, behind_bmc) if kind != "bmc" for other in found)
    hosted = (other for other in others if other.host_uuid and other.uuid != node.uuid)
    return next((other for other in hosted if not contradicts(conn, other, macs_only)), None)


def _ip_address(text: object) -> str | None:
    try:
        address = ipaddress.ip_address(str(text).strip("[]").partition("%")[0])
    except ValueError:
        return None
    return None if address.is_unspecified else str(address)
