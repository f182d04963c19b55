"""What sysfs says of any PCI device: its slot, IOMMU group, link and device nodes."""

import re
from collections.abc import Mapping
from pathlib import Path

from accel_agent.pci.model import Device
from rackwright_common.host import sysfs

DEGRADED = "CUSTOM_LINK_DEGRADED"
_NODES = {  # A folder of the function's, the entries in it that count, and their folder under /dev.
    "drm": (r"(card|renderD)\d+", "/dev/dri"),
    "accel": (r"accel\d+", "/dev/accel"),
    "infiniband_verbs": (r"uverbs\d+", "/dev/infiniband"),
}


def folder_of(device: Device) -> Path:
    assert device.function.folder is not None
    return device.function.folder


def slots(root: Path) -> dict[str, str]:
    """The labels on the board, by the address of the card in each."""
    return {sysfs.text(slot / "address") or "": slot.name for slot in sysfs.entries(root / "bus/pci/slots")}


def nodes(folder: Path) -> list[str]:
    return [
        f"{place}/{entry.name}"
        for name, (pattern, place) in _NODES.items()
        for entry in sysfs.entries(folder / name, pattern)
    ]


def vfio_nodes(folder: Path) -> list[str]:
    """What a guest's process opens: the group, or since Linux 6.6 the function itself."""
    group = sysfs.link_name(folder / "iommu_group")
    own = (f"/dev/vfio/devices/{entry.name}" for entry in sysfs.entries(folder / "vfio-dev"))
    return [f"/dev/vfio/{group}", *own] if group else []


def add(device: Device, labels: Mapping[str, str]) -> None:
    folder, function = folder_of(device), device.function
    cards = (function.card, *(bridge.rpartition(".")[0] for bridge in reversed(function.bridges[1:])))
    device.slot = next((labels[card] for card in cards if card and card in labels), None)
    device.kernel_driver = sysfs.link_name(folder / "driver")
    device.whole.nodes = nodes(folder)
    device.note(iommu_group=sysfs.link_name(folder / "iommu_group"))
    _add_link(device, folder)


def _add_link(device: Device, folder: Path) -> None:
    """It is held to what both of its ends can do, so a narrow slot is no fault."""
    width, speed = (_figure(folder / f"current_link_{what}") for what in ("width", "speed"))
    best_width, best_speed = (
        min(
            filter(None, (_figure(end / f"max_link_{what}") for end in (folder, folder / ".."))), default=None
        )
        for what in ("width", "speed")
    )
    if device.kind.type == "GPU":  # An idle one slows its link down.
        speed = best_speed or speed
    device.note(link_width=width and f"x{width:g}", link_speed=speed and f"{speed:g} GT/s")
    if width and best_width and width < best_width:
        device.degraded = f"its link has {width:g} of {best_width:g} lanes"
    elif speed and best_speed and speed < best_speed:
        device.degraded = f"its link runs at {speed:g} of {best_speed:g} GT/s"
    if device.degraded:
        device.whole.traits.add(DEGRADED)


def _figure(path: Path) -> float | None:
    """A function with no link of its own says 0, 255 or "Unknown"."""
    found = re.match(r"\d+(\.\d+)?", sysfs.text(path) or "")
    return float(found[0]) if found and 0 < float(found[0]) < 255 else None
