"""Reading the PCI functions under a sysfs root."""

import os
import re
from pathlib import Path

from accel_agent.pci.model import PciFunction
from rackwright_common.host import sysfs

ADDRESS = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"  # Some domains have five digits.
_BRIDGE = re.compile(rf"pci[0-9a-f]{{4,8}}:[0-9a-f]{{2}}|{ADDRESS}")


def read_all(root: Path) -> list[PciFunction]:
    """A function that cannot be read is left out, and hides no other."""
    addresses = (entry.name for entry in sysfs.entries(root / "bus/pci/devices", ADDRESS))
    return [function for address in addresses if (function := read(root, address))]


def read(root: Path, address: str) -> PciFunction | None:
    folder = root / "bus/pci/devices" / address
    vendor_id, product_id = _hex(folder / "vendor", 4), _hex(folder / "device", 4)
    if vendor_id is None or product_id is None:
        return None
    numa_node = sysfs.number(folder / "numa_node")
    return PciFunction(
        address,
        vendor_id,
        product_id,
        class_code=_hex(folder / "class", 6) or "",
        revision=_hex(folder / "revision", 2),
        numa_node=numa_node if numa_node is not None and numa_node >= 0 else None,
        bridges=tuple(part for part in Path(os.path.realpath(folder)).parts[:-1] if _BRIDGE.fullmatch(part)),
        is_virtual=sysfs.link_name(folder / "physfn") is not None,
    )


def _hex(path: Path, digits: int) -> str | None:
    found = re.fullmatch(rf"(?:0x)?([0-9a-f]{{1,{digits}}})", (sysfs.text(path) or "").lower())
    return found[1].zfill(digits) if found else None
