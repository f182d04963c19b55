"""Models of machine, and the sysfs and procfs that each would show."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path

_SOCKETS = 2
_GPU_NAMES = {"2330": "NVIDIA H100 80GB HBM3", "27b8": "NVIDIA L4"}
_FLAGS = "fpu pse sse sse2 ssse3 sse4_1 sse4_2 avx avx2 avx512f aes pdpe1gb vmx"


@dataclass(frozen=True)
class Model:
    name: str
    cpus: int
    memory_gb: int
    disk_gb: int
    gpus: int = 0
    gpu_product_id: str = ""


H100_SERVER = Model("8 x H100", cpus=64, memory_gb=1024, disk_gb=3840, gpus=8, gpu_product_id="2330")
L4_SERVER = Model("2 x L4", cpus=32, memory_gb=256, disk_gb=1920, gpus=2, gpu_product_id="27b8")
CPU_SERVER = Model("no GPU", cpus=96, memory_gb=1536, disk_gb=7680)


def mac(number: int, nic: int = 0) -> str:
    return f"52:54:01:{number >> 8:02x}:{number & 255:02x}:{nic:02x}"


def serial(number: int) -> str:
    return f"SIM{number:05d}"


def write(folder: Path, model: Model, number: int) -> Path:
    """Write `folder`/sys and `folder`/proc for the machine with this number, and return the first."""
    root = folder / "sys"
    for cpu in range(model.cpus):
        _files(
            root / f"devices/system/cpu/cpu{cpu}/topology", physical_package_id=cpu * _SOCKETS // model.cpus
        )
    for node in range(_SOCKETS):
        total = f"Node {node} MemTotal: {model.memory_gb * 2**20 // _SOCKETS} kB"
        _files(root / f"devices/system/node/node{node}", meminfo=total)
    _files(folder / "proc", cpuinfo=f"processor\t: 0\nmodel name\t: Simulated CPU\nflags\t\t: {_FLAGS}")
    _files(folder / "proc/sys/kernel", arch="x86_64")
    _files(
        root / "class/dmi/id", sys_vendor="Simulated", product_name=model.name, product_serial=serial(number)
    )
    _files(root / "firmware/efi")
    _files(root / "block/nvme0n1", size=model.disk_gb * 2**21)
    _files(root / "block/nvme0n1/device", model="Simulated NVMe", serial=f"NV{number:05d}")
    _write_pci(root, model, number)
    boot(root)
    return root


def boot(root: Path) -> None:
    _files(root.parent / "proc/sys/kernel/random", boot_id=uuid.uuid4())


def _write_pci(root: Path, model: Model, number: int) -> None:
    """Each socket has one PCIe switch, with a NIC and half the GPUs behind it."""
    add_function(root, "pci0000:00/0000:00:02.0", "1a03", "2000", "030000", 0)  # The BMC's display.
    for node in range(_SOCKETS):
        bus = 0x10 + 0x80 * node
        switch = f"pci0000:{bus:02x}/0000:{bus:02x}:01.0"
        add_function(root, switch, "1000", "c030", "060400", node)
        nic = add_function(root, f"{switch}/0000:{bus + 1:02x}:00.0", "15b3", "1021", "020000", node)
        _files(root / f"class/net/eth{node}", address=mac(number, node), carrier=1, speed=400000)
        _link(root / f"class/net/eth{node}/device", nic)
        for slot, _ in enumerate(range(node, model.gpus, _SOCKETS)):
            address = f"0000:{bus + 2 + slot:02x}:00.0"
            add_function(root, f"{switch}/{address}", "10de", model.gpu_product_id, "030200", node)
            if name := _GPU_NAMES.get(model.gpu_product_id):
                _files(root.parent / "proc/driver/nvidia/gpus" / address, information=f"Model: {name}")


def add_function(root: Path, path: str, vendor: str, product: str, class_code: str, numa_node: int) -> Path:
    folder = root / "devices" / path
    ids = {"vendor": f"0x{vendor}", "device": f"0x{product}", "class": f"0x{class_code}"}
    _files(folder, **ids, revision="0x01", numa_node=numa_node)
    _link(root / "bus/pci/devices" / folder.name, folder)
    return folder


def _files(folder: Path, /, **contents: object) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_text(f"{content}\n")


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(target, link.parent))
