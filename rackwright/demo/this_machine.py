"""The one part of the demo that looks at real hardware."""

import socket

from accel_agent.pci import discovery
from inspector.host import collector
from rackwright.cli import output
from rackwright.demo.narrator import INDENT, Narrator
from rackwright_common.host import sysfs


def show(narrator: Narrator) -> None:
    narrator.chapter(f"This machine, {socket.gethostname()} (real hardware, read-only)")
    report = collector.collect(sysfs.REAL, socket.gethostname())
    inventory, cpu = report["inventory"], report["inventory"]["cpu"]
    if not cpu["count"]:
        narrator.say("It has no Linux sysfs, so there is nothing to inspect.")
        return
    disks = (f"{disk['name']} {disk['size'] / 2**30:.0f} GiB" for disk in inventory["disks"])
    nics = (f"{nic['name']} {nic['mac_address']}" for nic in inventory["interfaces"])
    accelerators = (
        f"{each.kind.type} {each.function.vendor_id}:{each.function.product_id} at {each.function.address}"
        for each in discovery.survey(discovery.machine_at(sysfs.REAL)).accelerators
    )
    rows = [
        ("CPUs", f"{cpu['count']} x {cpu['model_name'] or 'unnamed'} ({cpu['architecture']})"),
        ("Memory", f"{inventory['memory']['total'] / 2**30:.1f} GiB"),
        ("Disks", ", ".join(disks) or "none"),
        ("Network", ", ".join(nics) or "none"),
        ("Accelerators", ", ".join(accelerators) or f"none among {len(report['pci_devices'])} PCI functions"),
    ]
    output.print_table(("Part", "Found"), rows, indent=INDENT)
