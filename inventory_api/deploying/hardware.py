"""What a ramdisk says of its machine before that is written: is it the node's, and which disk is meant."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import BeforeValidator, Field

from inventory_api import identity, nodes, root_disks
from inventory_api.deploying.image_sources import Source
from inventory_api.signals import Signals, mac_address
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid
from rackwright_common.http.models import LenientInput

_CONFIG_DRIVE = 66 * 2**20  # Its partition, and the table's copy at the end.


def _text(value: object) -> str:
    """An agent that is asked for them all gives several serial numbers or WWNs."""
    first = value[0] if isinstance(value, list) and value else value
    return first.replace("\0", "").strip()[:255] if isinstance(first, str) else ""


_Text = Annotated[str, BeforeValidator(_text)]


class Disk(LenientInput):
    name: _Text
    size: Annotated[int, BeforeValidator(lambda value: value or 0)] = 0
    model: _Text = ""
    vendor: _Text = ""
    serial: _Text = ""
    wwn: _Text = ""
    wwn_with_extension: _Text = ""
    wwn_vendor_extension: _Text = ""
    rotational: bool | None = None
    hctl: _Text = ""
    by_path: _Text = ""
    tran: _Text = ""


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


def root_disk(node: Row, hardware: Hardware, hints: tuple[object, str] | None, source: Source) -> Disk:
    skipped = node.properties.get("skip_block_devices") or []
    skipped = [each for each in (skipped if isinstance(skipped, list) else [skipped]) if not _is_volume(each)]
    disks = [
        disk
        for disk in hardware.disks
        if disk.size
        and not any(root_disks.fits(disk, each, "properties.skip_block_devices") for each in skipped)
    ]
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


def _is_volume(hint: object) -> bool:
    """A RAID volume is kept by the ramdisk itself."""
    return isinstance(hint, dict) and "volume_name" in hint
