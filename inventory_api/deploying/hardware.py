"""What a ramdisk says of its machine before that is written: is it the node's, and which disk is meant."""

from collections.abc import Mapping
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from inventory_api import identity, nodes, root_disks
from inventory_api.deploying.image_sources import Source
from inventory_api.signals import Signals, mac_address
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.http.models import LenientInput

_MOST_PARTITIONS = 128
_CONFIG_DRIVE = 66 * 2**20  # Its partition, and the table's copy at the end.


def _text(value: object) -> str:
    """An agent that is asked for them all gives several serial numbers or WWNs."""
    first = value[0] if isinstance(value, list) and value else value
    return first.replace("\0", "").strip()[:255] if isinstance(first, str) else ""


_Text = Annotated[str, BeforeValidator(_text)]


class Disk(root_disks.Disk):
    """An inspection passes over a malformed disk. Here it stops the work, since it may be one to skip."""

    name: str

    @field_validator("*", mode="before")
    @classmethod
    def _cleaned(cls, value: object, info: ValidationInfo) -> object:
        if info.field_name == "size":
            return value or 0
        return value if info.field_name == "rotational" else _text(value)


class _Interface(LenientInput):
    name: _Text = ""
    mac_address: _Text = ""
    ipv4_address: _Text = ""


class _Vendor(LenientInput):
    serial_number: _Text = ""


class _Boot(LenientInput):
    current_boot_mode: _Text = ""


class Hardware(LenientInput):
    interfaces: list[_Interface] = Field(max_length=4096)
    disks: list[Disk] = Field(max_length=4096)
    system_vendor: _Vendor = Field(default_factory=_Vendor)
    boot: _Boot = Field(default_factory=_Boot)

    def mac_with(self, address: str) -> str | None:
        """Not a VLAN's, for which DHCP on the bare interface would be wrong."""
        own = (nic for nic in self.interfaces if nic.ipv4_address == address and "." not in nic.name)
        return next((mac_address(nic.mac_address) for nic in own), None)


def refuse_other_machine(conn: sa.Connection, node: Row, hardware: Hardware) -> None:
    """A NIC that was moved would have its new machine erased."""
    macs = (nic.mac_address for nic in hardware.interfaces)
    seen = Signals.of(macs=macs, serial=hardware.system_vendor.serial_number)
    found = identity.match(conn, seen)
    if identity.contradicts(conn, node, seen) or node.uuid not in found.closest:
        raise Conflict(
            f"The ramdisk runs on another machine ({seen}) than this node's, so nothing was written. "
            f"If its motherboard was swapped, run 'rackwright node replace {nodes.label(node)}'."
        )


def skipped(node: Row, hardware: Hardware) -> list[str]:
    """The names of the disks to leave alone. A hint that names none may have meant one that would be lost."""
    names, where = [], "properties.skip_block_devices"
    for hint in (each for each in _skip_hints(node) if not _is_volume(each)):
        if not (found := [disk.name for disk in hardware.disks if root_disks.fits(disk, hint, where)]):
            raise Invalid(
                f"No disk fits {hint} in {where}. The machine has: {root_disks.listed(hardware.disks)}."
            )
        names += found
    return names


def properties_for_agent(node: Row) -> dict[str, Any]:
    """The agent rounds sizes otherwise, and would erase a skipped disk's partitions. So it gets names."""
    exact = [
        {"name": " ".join(f"<or> {each}" for each in (name, *_partitions(name)))}
        for name in node.intent.get("skipped", ())
    ]
    return {**node.properties, "skip_block_devices": [*exact, *filter(_is_volume, _skip_hints(node))]}


def root_disk(node: Row, hardware: Hardware, source: Source, before: Mapping[str, Any] | None) -> Disk:
    """`before` is what `record_of` gave for the last write. Names and their order change between boots."""
    left_alone, hints = skipped(node, hardware), root_hints(node)
    disks = [disk for disk in hardware.disks if disk.size and disk.name not in left_alone]
    if before and before["marks"] and before["hints"] == (hints and hints[0]):
        disk = next((each for each in disks if _marks(each) == before["marks"]), None)
        if disk is None:
            raise Invalid(
                f"The disk that held its system, {before['marks']}, is not there. Name another in new root "
                f"hints. The machine has: {root_disks.listed(disks)}."
            )
    else:
        disk = root_disks.by_hints(disks, *hints) if hints else root_disks.by_default(disks)
    others = f"The machine has: {root_disks.listed(disks)}. Root hints choose among them."
    if disk is None:
        raise Invalid(f"No disk has 4 GiB. {others}")
    if source.size_on_disk and disk.size < source.size_on_disk + _CONFIG_DRIVE:
        raise Invalid(
            f"The disk {disk.name} is too small: it has {disk.size >> 20} MiB, and the image {source.name} "
            f"needs {(source.size_on_disk + _CONFIG_DRIVE) >> 20} MiB with a config drive. {others}"
        )
    return disk


def root_hints(node: Row) -> tuple[Any, str] | None:
    """The hints, and where they are."""
    fields = (name for name in ("instance_info", "properties") if node._mapping[name].get("root_device"))
    return next(((node._mapping[name]["root_device"], f"{name}.root_device") for name in fields), None)


def record_of(node: Row, disk: Disk) -> dict[str, Any]:
    hints = root_hints(node)
    return {"marks": _marks(disk), "hints": hints and hints[0]}


def _marks(disk: Disk) -> dict[str, str]:
    marks = {"wwn": disk.wwn_with_extension or disk.wwn, "serial": disk.serial}
    return {key: value for key, value in marks.items() if value}


def _partitions(disk: str) -> list[str]:
    separator = "p" if disk[-1:].isdigit() else ""
    return [f"{disk}{separator}{number}" for number in range(1, _MOST_PARTITIONS + 1)]


def _skip_hints(node: Row) -> list[object]:
    hints = node.properties.get("skip_block_devices") or []
    return hints if isinstance(hints, list) else [hints]


def _is_volume(hint: object) -> bool:
    """A RAID volume is kept by the ramdisk itself."""
    return isinstance(hint, dict) and "volume_name" in hint
