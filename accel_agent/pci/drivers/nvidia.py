"""NVIDIA GPUs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from accel_agent.pci.driver import Driver, Machine, Row, trait
from accel_agent.pci.model import NVSWITCH_FABRIC, Device, Fault, Unit
from accel_agent.pci.nvml import probing, xids
from rackwright_common.host import sysfs

_SHARED_NODES = "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools"


class Nvidia(Driver):
    # VGA and 3D. Not NVSwitches (0680), audio functions (0403) or USB-C ports (0c03, 0c80).
    rows = (Row("10de", ".*", "030[02]", "GPU", "PGPU", ("CUSTOM_NVIDIA", "CUSTOM_NVIDIA_{product}")),)
    kernel_drivers = ("nvidia",)
    vfs_need_vgpu_type = True
    brand = "NVIDIA"

    def __init__(self) -> None:
        self._prober = probing.Prober()

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        text = sysfs.text(machine.proc / "driver/nvidia/gpus" / folder.name / "information") or ""
        said = dict(re.findall(r"^([\w ]+):\s*(.+)$", text, re.MULTILINE))
        device.model = said.get("Model")
        device.whole.variables = _visible(str(index)) | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
        _identify(device, said.get("GPU UUID"), said.get("Device Minor"))

    def probe(self, devices: Sequence[Device], machine: Machine) -> None:
        for xid in xids.logged(machine.root.parent / "dev/kmsg"):
            for device in devices:
                if xid.card == device.function.card and xid.code in machine.settings.fatal_xids:
                    fault = Fault(f"xid {xid.code} {machine.boot_id} {xid.number}", xid.message)
                    device.faults = [*device.faults[-7:], fault]
        if not probing.is_installed():
            for device in devices:
                device.note(nvml="not installed")
        running = {device.function.address: device for device in devices if device.kernel_driver == "nvidia"}
        for address, reading in self._prober.read(list(running), machine.settings.probe_timeout).items():
            _take(running[address], reading, machine)

    def vfs_command(self, device: Device, count: int) -> list[str] | None:
        return ["/usr/lib/nvidia/sriov-manage", "-e" if count else "-d", device.function.address]


def _visible(value: str) -> dict[str, str]:
    return {"CUDA_VISIBLE_DEVICES": value, "NVIDIA_VISIBLE_DEVICES": value}


def _identify(device: Device, uuid: str | None, minor: object) -> None:
    """Until a GPU has been opened once, procfs has question marks for its UUID."""
    if uuid and re.fullmatch("GPU-[0-9a-f-]+", uuid):
        device.serial, device.whole.variables = uuid, _visible(uuid)
    if str(minor).isdecimal():
        device.whole.nodes = sorted({*device.whole.nodes, f"/dev/nvidia{minor}"})
        device.whole.shared_nodes = _SHARED_NODES


def _take(device: Device, reading: Mapping[str, Any], machine: Machine) -> None:
    if "unavailable" in reading:
        device.whole.withheld = reading["unavailable"]
        return
    if "broken" in reading:
        device.faults.append(Fault("probe", reading["broken"], lasting=True))
        return
    _identify(device, reading["uuid"], reading["minor"])
    device.model = reading["name"] or device.model
    device.note(memory_mb=reading["memory_mb"], board_serial=reading["serial"])
    if reading["links"] or reading["switched"]:  # Otherwise a topology file may know better.
        device.links, device.fabric = reading["links"], NVSWITCH_FABRIC if reading["switched"] else None
    if errors := reading["uncorrected"]:
        device.faults.append(Fault(f"ecc {machine.boot_id} {errors}", f"uncorrectable ECC errors: {errors}"))
    if reading["slices"] is None:
        device.whole.busy = _busy(reading)
    elif reading["slices"]:
        rule = machine.settings.rule_for(device.function)
        device.units = [
            _slice(device, each, reading["minor"], rule.resource_class, machine) for each in reading["slices"]
        ]
    else:
        device.whole.withheld = "MIG is on, and it has no slices"


def _busy(reading: Mapping[str, Any]) -> str | None:
    if reading["busy"] is None:
        return "NVML will not say whether processes are running on it"
    return "processes are running on it" if reading["busy"] else None


def _slice(device: Device, mig: Mapping[str, Any], minor: int, named: str | None, machine: Machine) -> Unit:
    instance = machine.proc / f"driver/nvidia/capabilities/gpu{minor}/mig/gi{mig['gpu_instance']}"
    files = instance / "access", instance / f"ci{mig['compute_instance']}/access"
    minors = (re.search(r"DeviceFileMinor: (\d+)", sysfs.text(path) or "") for path in files)
    return replace(
        device.whole,
        part=mig["uuid"],
        resource_class=named or "CUSTOM_MIG",
        traits=device.whole.traits | {trait("MIG", (mig["name"] or "").rpartition("MIG ")[2])},
        handle_type="MIG",
        handle_info={"uuid": mig["uuid"]},
        variables=_visible(mig["uuid"]),
        nodes=[*device.whole.nodes, *(f"/dev/nvidia-caps/nvidia-cap{each[1]}" for each in minors if each)],
        busy=_busy(mig),
        obstacle="it is a MIG slice, which only a lease can use",
    )


NAME = "nvidia"
DRIVER = Nvidia
