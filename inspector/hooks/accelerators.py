"""Lists a machine's accelerators in its properties, so that they are known before it has an OS."""

from accel_agent.pci import discovery
from accel_agent.pci.model import PciFunction
from inspector.findings import Findings


def list_accelerators(found: Findings) -> None:
    if not found.report.pci_devices:  # The pci-devices collector did not run, so nothing is known.
        return
    functions = [
        PciFunction(
            device.bus, device.vendor_id.lower(), device.product_id.lower(), device.class_code.lower()
        )
        for device in found.report.pci_devices
    ]
    found.properties["accelerators"] = [
        {
            "type": kind.type,
            "vendor_id": each.vendor_id,
            "device_id": each.product_id,
            "pci_address": each.address,
        }
        for each in functions
        if (kind := discovery.classify(each))
    ]


NAME = "accelerators"
HOOK = list_accelerators
