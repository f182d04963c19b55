"""Sets local_gb from the root disk: by the node's hints, the ramdisk's choice, or the smallest of 4 GiB."""

from inspector.findings import Findings, InspectionFailed
from inspector.report import Disk
from inventory_api import root_disks
from rackwright_common.errors import Invalid


def choose_root_disk(found: Findings) -> None:
    if found.report.inventory and "disks" not in found.raw["inventory"] and not found.report.root_disk:
        return
    disks, chosen = found.report.disks, found.report.root_disk
    if hints := found.node["properties"].get("root_device"):
        # Every path to a LUN counts here, since a hint may name any of them.
        chosen = _fitting([disk for disk in found.inventory.disks if disk.size], hints)
    elif chosen is None or not chosen.size:
        chosen = root_disks.by_default(disks)
    if chosen and chosen is not found.report.root_disk:
        found.plugin_data["root_disk"] = chosen.model_dump(exclude_unset=True)
    local_gb = max(
        0, (chosen.size // root_disks.GIB if chosen else 0) - found.conf.processing.disk_partitioning_spacing
    )
    found.properties["local_gb"] = found.plugin_data["local_gb"] = local_gb


def _fitting(disks: list[Disk], hints: object) -> Disk:
    try:
        return root_disks.by_hints(disks, hints, "properties.root_device")
    except Invalid as error:
        raise InspectionFailed(error.message) from None


NAME = "root_disk_selection"
HOOK = choose_root_disk
