"""A machine's CPUs, memory and disks, from sysfs."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from rackwright_common.host import sysfs

_SECTOR = 512  # The unit of a block device's `size`, whatever its real sectors are.


@dataclass(frozen=True)
class Processor:
    architecture: str
    model_name: str
    flags: list[str]
    count: int
    sockets: int


def processor(root: Path) -> Processor:
    cpus = sysfs.entries(root / "devices/system/cpu", r"cpu\d+")
    online = [cpu for cpu in cpus if sysfs.number(cpu / "online") != 0]
    sockets = {sysfs.number(cpu / "topology/physical_package_id") for cpu in online}
    first = (sysfs.text(sysfs.proc(root) / "cpuinfo") or "").partition("\n\n")[0]
    info = {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())
    }
    architecture = sysfs.text(sysfs.proc(root) / "sys/kernel/arch") or platform.machine()
    flags = (info.get("flags") or info.get("Features", "")).split()
    return Processor(architecture, info.get("model name", ""), flags, len(online), len(sockets))


def memory_kb_by_node(root: Path) -> dict[int, int]:
    nodes = sysfs.entries(root / "devices/system/node", r"node\d+")
    return {int(node.name.removeprefix("node")): _total_kb(node / "meminfo") for node in nodes}


def memory_kb(root: Path) -> int:
    """What the kernel can use. One that was built without NUMA lists no nodes."""
    return sum(memory_kb_by_node(root).values()) or _total_kb(sysfs.proc(root) / "meminfo")


def disks(root: Path) -> dict[Path, int]:
    """Each physical disk's folder and size in bytes. One that is reached by several paths counts once."""
    found: dict[str, tuple[Path, int]] = {}
    for disk in sysfs.entries(root / "block"):
        size = (sysfs.number(disk / "size") or 0) * _SECTOR
        fixed = not sysfs.number(disk / "removable") and not sysfs.number(disk / "hidden")
        if size and fixed and (disk / "device").exists():
            found.setdefault(world_wide_name(disk) or disk.name, (disk, size))
    return dict(found.values())


def world_wide_name(disk: Path) -> str | None:
    return sysfs.text(disk / "wwid") or sysfs.text(disk / "device/wwid")


def _total_kb(meminfo: Path) -> int:
    found = re.search(r"MemTotal:\s+(\d+) kB", sysfs.text(meminfo) or "")
    return int(found[1]) if found else 0
