"""Which units are not offered because the host needs them, and which cannot be given to a guest."""

from collections.abc import Sequence
from pathlib import Path

from accel_agent.pci import facts, functions
from accel_agent.pci.driver import Machine
from accel_agent.pci.host_use import HostUse
from accel_agent.pci.model import Device, PciFunction, Unit
from accel_agent.pci.settings import UNLISTED
from rackwright_common.host import sysfs
from scheduler.positions import GUEST_ONLY

BRIDGE_CLASSES = ("0600", "0604")
PASSTHROUGH = "CUSTOM_PASSTHROUGH"


def mark(devices: Sequence[Device], machine: Machine) -> None:
    """Sets each unit's obstacle, and withholds those that the host or another unit needs."""
    use, groups = HostUse(machine), []
    for device in devices:
        for unit in device.units:
            if unit.is_function:
                folder = facts.folder_of(device).with_name(unit.address)
                _mark_function(device, unit, folder, machine, use)
                groups.append((sysfs.link_name(folder / "iommu_group"), unit))
            elif not unit.obstacle:
                unit.traits.add(PASSTHROUGH)
    owners = {group: unit for group, unit in reversed(groups) if PASSTHROUGH in unit.traits}
    for group, unit in groups:
        if (owner := owners.get(group, unit)) is not unit:
            unit.withheld = f"it goes with {owner.address}, which is in the same IOMMU group"


def endpoints(folder: Path, machine: Machine) -> list[PciFunction]:
    """All of its IOMMU group but the bridges, which may keep their driver."""
    members = filter(None, (functions.read(machine.root, each) for each in functions.group_members(folder)))
    return [member for member in members if not member.class_code.startswith(BRIDGE_CLASSES)]


def _mark_function(device: Device, unit: Unit, folder: Path, machine: Machine, use: HostUse) -> None:
    rule, driver = machine.settings.rule_for(device.function), sysfs.link_name(folder / "driver")
    needed = use.any(folder)
    if needed and (vital := use.vital(folder)):
        unit.withheld = vital
        device.left_out = vital if rule is UNLISTED and not unit.part else None
    if "vfio" in (driver or ""):
        unit.busy = use.opener(facts.vfio_nodes(folder))
    if "vfio" in (driver or "") or (unit.part and not driver):
        unit.traits.add(GUEST_ONLY)
    unit.resets = rule.reset
    if rule.reset and (why := needed or (not (folder / "reset").exists() and "the kernel cannot do that")):
        unit.withheld = unit.withheld or f"the device file asks to reset it, and {why}"
    if int(folder.name.partition(":")[0], 16) > 0xFFFF:
        unit.obstacle = "its PCI domain has five digits, as behind Intel VMD, and QEMU cannot address that"
    else:
        unit.obstacle = needed or (
            _group_obstacle(device, unit, folder, machine, use) if rule.passthrough else None
        )
    if rule.passthrough and not unit.obstacle:
        unit.traits.add(PASSTHROUGH)


def _group_obstacle(device: Device, unit: Unit, folder: Path, machine: Machine, use: HostUse) -> str | None:
    """Why its IOMMU group may not be bound to vfio-pci."""
    if not sysfs.link_name(folder / "iommu_group"):
        return "it is in no IOMMU group. Turn the IOMMU on in the firmware and on the kernel's command line"
    for member in endpoints(folder, machine):
        if member.address == unit.address:
            continue
        rule = machine.settings.rule_for(member)
        is_sibling = member.card == device.function.card and not (member.physical or unit.part)
        if rule.ignore or not (is_sibling or rule.passthrough) or member.address == device.function.address:
            return f"its IOMMU group also holds {member.address}, which may not be passed through with it"
        if danger := use.any(folder.with_name(member.address)):
            return f"its IOMMU group also holds {member.address}, and {danger}"
    return None
