"""Counts the devices of each [pci_devices] alias, as a capability."""

from inspector.findings import Findings


def count_devices(found: Findings) -> None:
    if not found.conf.pci_devices.alias:
        return
    counts: dict[str, int] = {}
    for vendor_id, product_id, name in found.conf.pci_devices.alias if found.report.pci else ():
        counts[name] = counts.get(name, 0) + sum(
            each[:2] == (vendor_id, product_id) for each in found.report.pci
        )
    before = str(found.node["properties"].get("capabilities"))
    # A count that has fallen to nothing must not stay as it was.
    found.capabilities |= {
        name: str(count) for name, count in counts.items() if count or f"{name}:" in before
    }


NAME = "pci_devices"
HOOK = count_devices
