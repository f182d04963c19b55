"""What a guest's devices mean for its domain, read from the host as it is now."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from accel_agent.host.journal import Journal
from accel_agent.host.lookout import Lookout
from accel_agent.pci import functions
from accel_agent.pci.model import NVSWITCH_CLASS
from compute_api.host.guests.jobs import Job
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs
from rackwright_common.host.duty import Host
from scheduler.host import hardware

_NVIDIA = "10de"
_IS_MEMORY = 0x200  # The kernel's IORESOURCE_MEM.
_LEAST_WINDOW = 32 * 2**30  # OVMF's own.
_PATIENCE = 60.0


class Passed(NamedTuple):
    pci: Mapping[str, str] = {}  # Each function's address, by its handle.
    mdevs: Sequence[str] = ()
    switches: Sequence[str] = ()
    has_gpu: bool = False
    mmio_mib: int = 0
    numa_nodes: Sequence[int] = ()  # Empty if it is not to be pinned.
    cpus: str = ""


def prepared(job: Job, host: Host, workload: Mapping[str, Any]) -> Passed:
    """After a reboot, another duty is binding the devices again at the same time."""
    if not workload["devices"]:
        return Passed()
    boot_id = sysfs.boot_id(host.sysfs)

    def are_ready() -> bool:
        entries = Journal(host.state_dir, boot_id).entries
        return all(
            each["handle_uuid"] in entries and entries[each["handle_uuid"]].prepared
            for each in workload["devices"]
        )

    if not job.wait_for(are_ready, _PATIENCE):
        raise RackwrightError("its devices have not been made ready for a guest. See the host's events.")
    return read(host, workload)


def read(host: Host, workload: Mapping[str, Any]) -> Passed:
    """A reboot can renumber the bus, so each device is found again by what it is."""
    lookout, pci, mdevs, windows, nodes = Lookout(host), {}, [], 0, set()
    lookout.look()
    for wanted in workload["devices"]:
        device, unit = lookout.find(wanted)
        if not device or not unit:
            raise RackwrightError(f"the {wanted['type']} at {wanted['address']} is no longer there.")
        if wanted["handle_type"] == "MDEV":
            mdevs.append(wanted["handle_uuid"])
        else:
            pci[wanted["handle_uuid"]] = unit.address
        windows += _window(host.sysfs, unit.address)
        nodes.add(device.function.numa_node)
    switches = _switches(lookout, set(pci.values()))
    windows += sum(_window(host.sysfs, address) for address in switches)
    has_gpu = any(each["type"] == "GPU" for each in workload["devices"])
    mmio_mib = max(_power_of_two(windows), _LEAST_WINDOW) // 2**20
    return Passed(pci, mdevs, switches, has_gpu, mmio_mib, *_locality(host.sysfs, nodes, workload))


def _window(root: Path, address: str) -> int:
    """Its bridge's window is aligned to its largest BAR, so it can take up to twice their sum."""
    lines = (sysfs.text(functions.folder_at(root, address) / "resource") or "").splitlines()[:6]
    bars = ([int(word, 16) for word in line.split()] for line in lines)
    return _power_of_two(sum(end - start + 1 for start, end, flags in bars if flags & _IS_MEMORY))


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length() if size else 0


def _switches(lookout: Lookout, passed: set[str]) -> list[str]:
    """They join all the GPUs, so only a guest that has them all may have them."""
    machine, found = lookout.machine, functions.read_all(lookout.machine.root)
    nvidia = [each for each in found if each.vendor_id == _NVIDIA and not each.physical]
    gpus = {each.address for each in nvidia if each.class_code.startswith("03")}
    if not gpus or not gpus <= passed:
        return []
    switches = (each for each in nvidia if each.class_code.startswith(NVSWITCH_CLASS))
    return [each.address for each in switches if not machine.settings.rule_for(each).ignore]


def _locality(root: Path, nodes: set[int | None], workload: Mapping[str, Any]) -> tuple[list[int], str]:
    """A guest that is larger than its devices' nodes is left to the kernel."""
    memory = hardware.memory_kb_by_node(root)
    known = sorted(node for node in nodes if node is not None and node in memory)
    lists = [sysfs.text(root / f"devices/system/node/node{node}/cpulist") or "" for node in known]
    spans = [span.split("-") for each in lists for span in each.split(",") if span]
    cpus = sum(int(span[-1]) - int(span[0]) + 1 for span in spans)
    fits = workload["vcpus"] <= cpus and workload["memory_mb"] * 1024 <= sum(memory[node] for node in known)
    return (known, ",".join(filter(None, lists))) if fits and len(known) == len(nodes) else ([], "")
