"""Making and removing vGPUs: mediated devices, and NVIDIA's on virtual functions."""

from accel_agent.host import kernel, vfio
from accel_agent.host.kernel import DeviceError
from accel_agent.pci import units
from accel_agent.pci.driver import Machine
from accel_agent.pci.units import CURRENT_VGPU_TYPE
from rackwright_common.host import sysfs


def make(uuid: str, address: str, wanted: str, machine: Machine) -> None:
    """An mdev always gets the same uuid, so a guest's definition still holds after a reboot."""
    folder, timeout = vfio.folder(address, machine), machine.settings.action_timeout
    if found := units.mdev_type(folder, wanted):
        if not (machine.root / "bus/mdev/devices" / uuid).exists():
            kernel.write(folder, found / "create", uuid, timeout)
        return
    types = units.creatable(folder)
    if not (number := next((key for key, name in types.items() if wanted in (key, name)), None)):
        raise DeviceError(f"{address} has no room for a vGPU of the type {wanted}.")
    kernel.write(folder, folder / CURRENT_VGPU_TYPE, number, timeout)


def check_free(address: str, machine: Machine) -> None:
    if current := sysfs.number(vfio.folder(address, machine) / CURRENT_VGPU_TYPE):
        raise DeviceError(f"{address} already has a vGPU that is not ours, of the type {current}.")


def exists(uuid: str, address: str, machine: Machine) -> bool:
    mdev = machine.root / "bus/mdev/devices" / uuid
    return mdev.exists() or bool(sysfs.number(vfio.folder(address, machine) / CURRENT_VGPU_TYPE))


def remove(uuid: str, address: str, machine: Machine) -> None:
    folder = vfio.folder(address, machine)
    if (mdev := machine.root / "bus/mdev/devices" / uuid).exists():
        kernel.write(folder, mdev / "remove", 1, machine.settings.action_timeout)
    elif sysfs.number(current := folder / CURRENT_VGPU_TYPE):
        kernel.write(folder, current, 0, machine.settings.action_timeout)
