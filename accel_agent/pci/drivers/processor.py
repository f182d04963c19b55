"""Any other function whose class says that it is a processing accelerator."""

from accel_agent.pci.model import Kind, PciFunction


def classify(function: PciFunction) -> Kind | None:
    if not function.class_code.startswith("1200"):
        return None
    trait = f"CUSTOM_PCI_{function.vendor_id}_{function.product_id}".upper()
    return Kind("AICHIP", "CUSTOM_AICHIP", frozenset({trait}))


NAME = "processor"
DRIVER = classify
