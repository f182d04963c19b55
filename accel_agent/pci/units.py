"""Dividing a device into what is offered. A card is offered whole or in parts, never both."""

import re
from dataclasses import replace
from pathlib import Path

from accel_agent.pci import bitstreams, facts, functions
from accel_agent.pci.driver import Driver, Machine, trait
from accel_agent.pci.model import Device, Unit
from accel_agent.pci.settings import MAX_UNITS, Rule
from rackwright_common.host import sysfs

CURRENT_VGPU_TYPE = "nvidia/current_vgpu_type"  # Of one of NVIDIA's virtual functions. 0 is none.


def of(device: Device, driver: Driver, machine: Machine) -> list[Unit]:
    """Empty if it is offered whole, or withheld whole."""
    rule, whole = machine.settings.rule_for(device.function), device.whole
    virtual = functions.virtual_addresses(facts.folder_of(device))
    if rule.vgpu_type:
        return _vgpus(device, driver, rule, rule.vgpu_type, virtual)
    if device.units:  # Its driver has divided it.
        return device.units
    if virtual and driver.vfs_need_vgpu_type:
        whole.withheld = (
            "it has virtual functions, which are of no use without a vgpu_type in the device file"
        )
        return []
    if rule.vfs is not None and len(virtual) != rule.vfs:
        whole.withheld = f"it has {len(virtual)} virtual functions, and the device file asks for {rule.vfs}"
    return [_virtual(device, driver, rule, number, address) for number, address in virtual.items()]


def mdev_type(folder: Path, wanted: str) -> Path | None:
    """By its id or its name."""
    types = sysfs.entries(folder / "mdev_supported_types")
    return next((each for each in types if wanted in (each.name, sysfs.text(each / "name"))), None)


def creatable(folder: Path) -> dict[str, str]:
    """The names of the vGPU types that one of NVIDIA's virtual functions can take now, by id."""
    table = sysfs.text(folder / "nvidia/creatable_vgpu_types") or ""
    return dict(re.findall(r"^\s*(\d+)\s*:\s*(.*?)\s*$", table, re.MULTILINE))


def _virtual(device: Device, driver: Driver, rule: Rule, number: int, address: str) -> Unit:
    whole, folder = device.whole, facts.folder_of(device).with_name(address)
    unit = replace(
        whole,
        part=f"vf{number}",
        address=address,
        resource_class=rule.resource_class or ("VGPU" if device.kind.type == "GPU" else whole.resource_class),
        # An image is the whole card's.
        traits=(whole.traits - {"CUSTOM_PF", bitstreams.PROGRAMMABLE}) | {"CUSTOM_VF"},
        variables={},
        nodes=facts.nodes(folder),
        busy=None,
    )
    driver.examine_virtual(unit, folder)
    return unit


def _vgpus(device: Device, driver: Driver, rule: Rule, wanted: str, virtual: dict[int, str]) -> list[Unit]:
    """Every virtual function claims room for one more, so a card's real limit has to come from elsewhere."""
    whole, folder = device.whole, facts.folder_of(device)
    first = folder.with_name(virtual[min(virtual)]) if virtual else folder
    addresses = list(virtual.values())
    if found := mdev_type(first, wanted):
        stated = re.search(r"max_instance=(\d+)", sysfs.text(found / "description") or "")
        count = rule.vgpus or (int(stated[1]) if stated else None)
        if not virtual:
            room = (sysfs.number(found / "available_instances") or 0) + len(sysfs.entries(found / "devices"))
            count = min(room, rule.vgpus or MAX_UNITS)
            addresses = [whole.address] * count
        name, handle = sysfs.text(found / "name") or found.name, {"asked_type": found.name}
    elif virtual and (first / CURRENT_VGPU_TYPE).exists():
        count, name, handle = rule.vgpus, wanted, {}
        if reason := _unknown_per_vf_type([folder.with_name(each) for each in addresses], wanted):
            whole.withheld = reason
            return []
    else:
        known = ", ".join(each.name for each in sysfs.entries(first / "mdev_supported_types")) or "none"
        whole.withheld = f"it has no vGPU type {wanted}. It has: {known}"
        return []
    if not count:
        whole.withheld = (
            f"it has no room for {wanted}"
            if count == 0
            else "the device file must say how many vgpus fit on it"
        )
        return []
    brand = driver.brand or device.function.vendor_id
    own = trait(brand, device.function.product_id, re.sub("^(GRID|NVIDIA) ", "", name))
    return [
        replace(
            whole,
            part=f"vgpu{number}",
            address=address,
            resource_class=rule.resource_class or "VGPU",
            traits=whole.traits | {own},
            handle_type="MDEV" if found else "PCI",
            handle_info=handle | ({"vgpu_mark": f"{found.name}_{number}"} if found else {}),
            vgpu_type=wanted,
            variables={},
            nodes=[],
            shared_nodes=(),
        )
        for number, address in enumerate(addresses[:count])
    ]


def _unknown_per_vf_type(folders: list[Path], wanted: str) -> str | None:
    """Only a card with no vGPU on it lists all its types."""
    if any(sysfs.number(each / CURRENT_VGPU_TYPE) for each in folders):
        return None
    types = creatable(folders[0])
    if wanted in (*types, *types.values()):
        return None
    return f"it has no vGPU type {wanted}. It has: {', '.join(types.values()) or 'none'}"
