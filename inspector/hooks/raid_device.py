"""Makes the one disk that is new since the last inspection, such as a RAID volume, the root device."""

from inspector.findings import Findings


def choose_new_disk(found: Findings) -> None:
    if found.node["properties"].get("root_device"):
        return
    before = found.node["properties"].get("disk_serials")
    serials = found.properties["disk_serials"] = sorted(
        {disk.serial for disk in found.report.disks if disk.serial}
    )
    if isinstance(before, list) and len(new := [serial for serial in serials if serial not in before]) == 1:
        found.properties["root_device"] = {"serial": new[0]}


NAME = "raid_device"
HOOK = choose_new_disk
