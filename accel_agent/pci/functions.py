"""Reading the PCI functions under a sysfs root."""

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from accel_agent.pci.model import PciFunction
from rackwright_common.host import sysfs

ADDRESS = r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"  # Some domains have five digits.
_DEVICES = "bus/pci/devices"
_BRIDGE = re.compile(rf"pci[0-9a-f]{{4,8}}:[0-9a-f]{{2}}|{ADDRESS}")
_ANY_SPELLING = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
_HEX = re.compile(r"(?:0x)?([0-9a-f]+)")


def spelled(address: str) -> str | None:
    """As sysfs has it. lspci leaves out domain 0, and nvidia-smi writes eight digits in upper case."""
    found = _ANY_SPELLING.fullmatch(address.strip().lower())
    return found and f"{int(found[1] or '0', 16):04x}:{found[2]}"


def in_bus_order(address: str) -> tuple[int, str]:
    return len(address), address


def parts_of(address: str) -> list[str]:
    """Its domain, bus, slot and function, in hex."""
    return re.split("[:.]", address)


def folder_at(root: Path, address: str) -> Path:
    return root / _DEVICES / address


def hex_digits(text: str | None, digits: int) -> str | None:
    found = _HEX.fullmatch((text or "").strip().lower())
    return found[1].zfill(digits) if found and len(found[1]) <= digits else None


def read_all(root: Path) -> list[PciFunction]:
    """A function that cannot be read is left out, and hides no other."""
    folders, named = sysfs.entries(root / _DEVICES, ADDRESS), functools.cache(_firmware_name)
    found = filter(None, (_read(folder, named) for folder in folders))
    return list(_told_apart(sorted(found, key=lambda function: in_bus_order(function.address))))


def read(root: Path, address: str) -> PciFunction | None:
    return _read(folder_at(root, address), _firmware_name)


def virtual_addresses(folder: Path) -> dict[int, str]:
    """A physical function's virtual ones, by their numbers."""
    links = {int(link.name[6:]): sysfs.link_name(link) for link in sysfs.entries(folder, r"virtfn\d+")}
    return {number: address for number, address in sorted(links.items()) if address}


def group_members(folder: Path) -> list[str]:
    """The addresses in its IOMMU group."""
    return [entry.name for entry in sysfs.entries(folder / "iommu_group/devices", ADDRESS)]


def _told_apart(found: Iterable[PciFunction]) -> Iterator[PciFunction]:
    """Where one bridge seems to lead to several buses, only their order tells the routes apart."""
    seen = Counter[str]()
    for function in found:
        earlier = seen[function.route]
        seen[function.route] += 1
        yield replace(function, route=f"{function.route}#{earlier}") if earlier else function


def _read(folder: Path, named: Callable[[str], str]) -> PciFunction | None:
    def attribute(name: str, digits: int) -> str | None:
        return hex_digits(sysfs.text(f"{folder}/{name}"), digits)

    vendor_id, product_id = attribute("vendor", 4), attribute("device", 4)
    if vendor_id is None or product_id is None or vendor_id == "ffff":  # ffff: it does not answer.
        return None
    above = os.path.normpath(_target(folder)).split("/")[:-1]
    bridges = tuple(filter(_BRIDGE.fullmatch, above))
    start = named("/".join(above[: above.index(bridges[0]) + 1])) if bridges else folder.name[:-5]
    class_code, numa_node = attribute("class", 6) or "", sysfs.number(f"{folder}/numa_node")
    return PciFunction(
        folder.name,
        vendor_id,
        product_id,
        class_code,
        revision=attribute("revision", 2),
        numa_node=numa_node if numa_node is not None and numa_node >= 0 else None,
        bridges=bridges,
        route="/".join([start, *(each[-4:] for each in (*bridges[1:], folder.name) if each[:3] != "pci")]),
        physical=sysfs.link_name(f"{folder}/physfn"),
        is_rdma=class_code.startswith("02") and (folder / "infiniband").is_dir(),
        folder=folder,
    )


def _target(folder: Path) -> str:
    """Where the link leads, with a single system call."""
    text = sysfs.link_text(folder) or folder.name
    return text if text.startswith("/") else f"{folder}/../{text}"


def _firmware_name(host_bridge: str) -> str:
    """Firmware may give a host bridge another bus number, but it keeps its ACPI path."""
    return sysfs.text(f"{host_bridge}/firmware_node/path") or host_bridge.rpartition("/")[2]
