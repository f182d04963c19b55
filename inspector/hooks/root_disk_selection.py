"""Sets local_gb from the root disk: the one that the ramdisk chose, or else the smallest of 4 GiB or more."""

from inspector.findings import Findings

_GIB = 2**30


def set_local_gb(found: Findings) -> None:
    usable = [disk.size for disk in found.inventory.disks if disk.size >= 4 * _GIB]
    size = (found.report.root_disk.size if found.report.root_disk else 0) or min(usable, default=0)
    found.properties["local_gb"] = max(0, size // _GIB - 1)  # One GiB is left for partitioning.


NAME = "root_disk_selection"
HOOK = set_local_gb
