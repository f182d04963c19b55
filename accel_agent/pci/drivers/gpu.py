"""NVIDIA and AMD GPUs."""

from accel_agent.pci.model import Kind, PciFunction

# The vendor counts as much as the class: BMC and virtual displays are class 0300 too.
_VENDORS = {"10de": "NVIDIA", "1002": "AMD"}
# VGA, 3D, other display, and processing accelerator. Not NVSwitches (0680) or audio functions (0403).
_CLASSES = ("0300", "0302", "0380", "1200")


def classify(function: PciFunction) -> Kind | None:
    vendor = _VENDORS.get(function.vendor_id)
    if vendor is None or not function.class_code.startswith(_CLASSES):
        return None
    return Kind(
        "GPU", "PGPU", frozenset({f"CUSTOM_{vendor}", f"CUSTOM_{vendor}_{function.product_id.upper()}"})
    )


NAME = "gpu"
DRIVER = classify
