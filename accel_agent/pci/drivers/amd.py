"""AMD GPUs."""

import re
from pathlib import Path

from accel_agent.pci import functions
from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device, Fault
from rackwright_common.host import sysfs

_TRAITS = ("CUSTOM_AMD", "CUSTOM_AMD_{product}")


class Amd(Driver):
    rows = (
        Row("1002", "1...|9[6-9]..", "030[02]|0380", "GPU", "CUSTOM_IGPU", _TRAITS),  # Inside a CPU.
        # The ES1000 (515e) and the Rage XL (4752) are the displays of older servers.
        Row("1002", "(?!515e|4752).*", "030[02]|0380|1200", "GPU", "PGPU", _TRAITS),
    )
    kernel_drivers = "amdgpu", "radeon"

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        unique_id, memory = sysfs.text(folder / "unique_id"), sysfs.number(folder / "mem_info_vram_total")
        device.serial, device.model = unique_id, sysfs.text(folder / "product_name")
        device.note(memory_mb=memory and memory // 2**20, board_serial=sysfs.text(folder / "serial_number"))
        if hive := sysfs.number(folder / "xgmi_hive_info/xgmi_hive_id"):
            device.fabric = f"xgmi {hive}"
        device.whole.variables = {"ROCR_VISIBLE_DEVICES": f"GPU-{unique_id}" if unique_id else str(index)}
        if device.whole.nodes:
            device.whole.shared_nodes = ("/dev/kfd",)
        if _has_queues(device.function.address, machine.root / "class/kfd/kfd"):
            device.whole.busy = "processes are running on it"
        if errors := re.search(r"ue: ([1-9]\d*)", sysfs.text(folder / "ras/umc_err_count") or ""):
            device.faults.append(
                Fault(f"ecc {machine.boot_id} {errors[1]}", f"uncorrectable ECC errors: {errors[1]}")
            )


def _has_queues(address: str, kfd: Path) -> bool:
    """A ROCm process opens every GPU, but has queues only on those that it uses."""
    domain, bus, slot, _ = (int(part, 16) for part in functions.parts_of(address))
    ids = set()
    for node in sysfs.entries(kfd / "topology/nodes"):
        said = dict(re.findall(r"^(\w+) (\d+)$", sysfs.text(node / "properties") or "", re.MULTILINE))
        # The low three bits are the function, or on a partitioned GPU the partition.
        if (int(said.get("domain", 0)), int(said.get("location_id", 0)) >> 3) == (domain, bus << 5 | slot):
            ids.add(sysfs.text(node / "gpu_id"))
    queues = (queue for process in sysfs.entries(kfd / "proc") for queue in sysfs.entries(process / "queues"))
    return not (ids - {None}).isdisjoint(sysfs.text(queue / "gpuid") for queue in queues)


NAME = "amd"
DRIVER = Amd
