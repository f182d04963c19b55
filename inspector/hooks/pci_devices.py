"""Counts the devices of each [pci_devices] alias, as a capability."""

from inspector.findings import Findings
from inventory_api import capabilities


def count_devices(found: Findings) -> None:
    if not (found.conf.pci_devices.alias and found.report.pci):
        return
    counts: dict[str, int] = {}
    for vendor_id, product_id, name in found.conf.pci_devices.alias:
        counts[name] = counts.get(name, 0) + sum(
            each[:2] == (vendor_id, product_id) for each in found.report.pci
        )
    before = capabilities.of(found.node["properties"])
    # A count that has fallen to nothing must not stay as it was.
    found.capabilities |= {name: str(count) for name, count in counts.items() if count or name in before}


NAME = "pci_devices"
HOOK = count_devices
