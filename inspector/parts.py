"""A machine's parts, in words that can be compared between inspections and between machines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from inspector import lldp
from inspector.report import MOST_PARTS, Disk, Inventory, Report, clean

Parts = dict[str, dict[str, str]]  # From a kind of part, and what names one of them, to its description.
MODEL = "model"


def listed(report: Report, raw: Mapping[str, Any]) -> Parts:
    """A kind is left out if its collector did not run."""
    inventory = report.inventory or Inventory()
    facts = _facts(inventory) | {"serial number": inventory.system_vendor.serial_number}
    parts: Parts = {name: {"": value} for name, value in facts.items() if value}
    parts["BMC address"] = {"": ", ".join(report.signals.bmc_addresses) or "none"}
    parts["disk"] = {_which_disk(disk): _disk(disk.size, disk.model) for disk in report.disks}
    parts["NIC"] = {mac: _link(nic.has_carrier, nic.speed_mbps) for mac, nic in report.nics.items()}
    if (dimms := _dimms(raw)) is not None:
        parts["DIMM"] = {slot: f"{size}, serial {serial or '-'}" for slot, (size, serial) in dimms.items()}
    for number, device in enumerate(report.pci):
        parts.setdefault("accelerator", {})
        kind = report.kind_of(device)
        described = f"{kind.type + ' ' if kind else ''}{device.vendor_id}:{device.product_id}"
        parts.setdefault("accelerator" if kind else "PCI device", {})[device.bus or f"#{number}"] = described
    if "lldp_raw" in raw or any(nic.lldp is not None for nic in report.nics.values()):
        parts["cable"] = {
            mac: f"{each.get('switch_system_name') or each.get('switch_chassis_id')} port "
            f"{each.get('switch_port_id')}"
            for mac, each in lldp.neighbours(report, raw, []).items()
        }
    return parts


def summary(report: Report, raw: Mapping[str, Any]) -> dict[str, str]:
    """What siblings should have in common: no serial numbers and no addresses."""
    facts = _facts(report.inventory or Inventory())
    facts["disks"] = _counted(_disk(disk.size, "") for disk in report.disks)
    facts["NICs"] = _counted(_link(nic.has_carrier, nic.speed_mbps) for nic in report.nics.values())
    if (dimms := _dimms(raw)) is not None:
        facts["DIMMs"] = _counted(size for size, _ in dimms.values())
    if any(device.class_code for device in report.pci):
        facts["accelerators"] = _counted(
            f"{kind.type} {device.vendor_id}:{device.product_id}"
            for device in report.pci
            if (kind := report.kind_of(device))
        )
    return {name: value for name, value in facts.items() if value}


def _facts(inventory: Inventory) -> dict[str, str]:
    vendor, cpu, memory = inventory.system_vendor, inventory.cpu, inventory.memory
    facts = {
        MODEL: f"{vendor.manufacturer} {vendor.product_name}".strip(),
        "firmware": vendor.firmware.version,
        "boot mode": inventory.boot.current_boot_mode,
        "CPU": f"{cpu.count} threads of {cpu.model_name or cpu.architecture}" if cpu.count else "",
    }
    if memory.physical_mb:
        return facts | {"memory": f"{memory.physical_mb / 1024:g} GiB"}
    # What the kernel keeps for itself varies a little from boot to boot.
    return facts | {"usable memory": f"{float(f'{memory.total / 2**30:.3g}'):g} GiB" if memory.total else ""}


def _which_disk(disk: Disk) -> str:
    return disk.wwn_with_extension or f"{disk.serial} {disk.wwn}".strip() or disk.name


def _disk(size: int, model: str) -> str:
    return f"{size / 10**9:.0f} GB {model}".strip()


def _link(has_carrier: bool, speed_mbps: int) -> str:
    return "no link" if not has_carrier else f"{speed_mbps / 1000:g} Gb/s" if speed_mbps > 0 else "link up"


def _dimms(raw: Mapping[str, Any]) -> dict[str, tuple[str, str]] | None:
    """From each slot to its size and serial number, by whichever collector ran."""
    match raw:
        case {"dmi": {"memory": {"devices": [*devices]}}}:
            banks = [each for each in devices[:MOST_PARTS] if isinstance(each, dict)]
            slots = [
                (
                    f"{clean(b.get('Bank Locator'))} {clean(b.get('Locator'))}",
                    b.get("Size"),
                    b.get("Serial Number"),
                )
                for b in banks
            ]
        case {"data": [*rows]}:
            by_bank: dict[str, dict[str, Any]] = {}
            for row in rows:
                if (
                    type(row) is list
                    and len(row) == 4
                    and row[0] == "memory"
                    and str(row[1]).startswith("bank:")
                ):
                    by_bank.setdefault(row[1], {})[str(row[2])] = row[3]
            slots = [
                (clean(b.get("slot")) or bank, _gib(b.get("size")), b.get("serial"))
                for bank, b in by_bank.items()
            ]
        case _:
            return None
    fitted = {
        re.sub("^Not Specified", "", slot).strip() or f"#{number}": (clean(size), clean(serial))
        for number, (slot, size, serial) in enumerate(slots)
        if clean(size)[:1].isdigit()
    }
    return fitted or None


def _gib(size: object) -> str:
    return f"{int(str(size)) / 2**30:g} GB" if str(size).isdecimal() and len(str(size)) < 19 else ""


def _counted(things: Iterable[str]) -> str:
    return ", ".join(f"{count} x {thing}" for thing, count in sorted(Counter(things).items())[:50]) or "none"
