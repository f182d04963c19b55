"""Moving functions between their own drivers and vfio-pci, and resetting them."""

from pathlib import Path

from accel_agent.host import kernel
from accel_agent.host.kernel import DeviceError
from accel_agent.pci import functions
from accel_agent.pci.driver import Machine
from rackwright_common.host import sysfs

VFIO = "vfio-pci"


def folder(address: str, machine: Machine) -> Path:
    return functions.folder_at(machine.root, address)


def driver_of(address: str, machine: Machine) -> str | None:
    return sysfs.link_name(folder(address, machine) / "driver")


def take(address: str, machine: Machine) -> None:
    """By driver_override, since new_id would claim every card of its kind."""
    if not (machine.root / "bus/pci/drivers" / VFIO).is_dir():
        if machine.root != sysfs.REAL:
            raise DeviceError(f"the {VFIO} driver is not loaded.")
        kernel.run(["modprobe", VFIO], machine.settings.action_timeout)
    _write(address, folder(address, machine) / "driver_override", VFIO, machine)
    unbind(address, machine)
    _probe(address, machine)
    if (driver := driver_of(address, machine)) != VFIO:
        raise DeviceError(f"{address} is on {driver or 'no driver'}: {VFIO} did not take it. See dmesg.")


def give_back(address: str, earlier: str | None, machine: Machine) -> None:
    """Not by probing: a virtual function may have autoprobe off, and a GPU two drivers that want it."""
    if not folder(address, machine).exists():
        return
    if earlier != VFIO:
        _write(address, folder(address, machine) / "driver_override", "", machine)
    bind = machine.root / "bus/pci/drivers" / (earlier or "none") / "bind"
    if bind.exists() and not driver_of(address, machine):
        _write(address, bind, address, machine)


def reset(address: str, machine: Machine) -> None:
    """This leaves it with no driver, since a vendor's would not survive a reset."""
    if not (path := folder(address, machine) / "reset").exists():
        raise DeviceError("the kernel has no way to reset it. Take 'reset' out of the device file.")
    unbind(address, machine)
    _write(address, path, 1, machine)


def unbind(address: str, machine: Machine) -> None:
    if driver_of(address, machine):
        _write(address, folder(address, machine) / "driver/unbind", address, machine)


def _probe(address: str, machine: Machine) -> None:
    _write(address, machine.root / "bus/pci/drivers_probe", address, machine)


def _write(address: str, path: Path, value: object, machine: Machine) -> None:
    kernel.write(folder(address, machine), path, value, machine.settings.action_timeout)
