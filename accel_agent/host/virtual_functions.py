"""Giving a card as many SR-IOV virtual functions as the device file says."""

from collections.abc import Collection, Sequence
from pathlib import Path

from accel_agent.host import kernel
from accel_agent.host.kernel import DeviceError
from accel_agent.pci import discovery, facts, functions
from accel_agent.pci.driver import Machine
from accel_agent.pci.host_use import HostUse
from accel_agent.pci.model import Device
from accel_agent.pci.units import CURRENT_VGPU_TYPE
from rackwright_common.host import sysfs


def are_amiss(device: Device, machine: Machine) -> bool:
    if (wanted := machine.settings.rule_for(device.function).vfs) is None:
        return False
    present = len(functions.virtual_addresses(facts.folder_of(device)))
    return bool(wanted) != bool(present) if _command(device, wanted) else wanted != present


def mend(device: Device, held_parts: Collection[str], machine: Machine) -> None:
    """The kernel can change their number only by removing them all."""
    folder, rule = facts.folder_of(device), machine.settings.rule_for(device.function)
    wanted, present = rule.vfs or 0, functions.virtual_addresses(folder).values()
    timeout = machine.settings.action_timeout
    if wanted > (most := sysfs.number(folder / "sriov_totalvfs") or 0):
        raise DeviceError(f"it can have {most or 'none'}.")
    if held_parts and (present or "" in held_parts):  # After a reboot, those that are held must come back.
        raise DeviceError("it is in use. They follow once it has been released.")
    _require_unused(device, [folder.with_name(each) for each in present], HostUse(machine))
    if command := _command(device, wanted):
        kernel.run(command, timeout)
        return
    if present:
        kernel.write(folder, folder / "sriov_numvfs", 0, timeout)
    if wanted:
        if (autoprobe := folder / "sriov_drivers_autoprobe").exists():
            kernel.write(folder, autoprobe, int(not rule.passthrough), timeout)
        kernel.write(folder, folder / "sriov_numvfs", wanted, timeout)


def _require_unused(device: Device, virtual: Sequence[Path], use: HostUse) -> None:
    """By anybody, whether or not they asked us."""
    dangers = {device.function.address: device.whole.busy or use.any(facts.folder_of(device))}
    for folder in virtual:
        has_vgpu = sysfs.number(folder / CURRENT_VGPU_TYPE) or any(folder.glob("mdev_*/*/devices/*"))
        opener = use.opener([*facts.nodes(folder), *facts.vfio_nodes(folder)])
        dangers[folder.name] = use.any(folder) or opener or ("it has a vGPU" if has_vgpu else None)
    for address, danger in dangers.items():
        if danger:
            raise DeviceError(f"{address} must not be touched, because {danger}.")


def _command(device: Device, count: int) -> list[str] | None:
    return discovery.drivers()[device.driver].vfs_command(device, count)
