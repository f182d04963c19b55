"""Intel GPUs."""

from dataclasses import replace
from pathlib import Path

from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device, Kind, PciFunction

_INTEGRATED = "0000:00:02.0"


class IntelGpu(Driver):
    rows = (Row("8086", ".*", "030[02]|0380", "GPU", "PGPU", ("CUSTOM_INTEL", "CUSTOM_INTEL_{product}")),)
    kernel_drivers = "i915", "xe"

    def classify(self, function: PciFunction) -> Kind | None:
        """Nobody who asks for a GPU means the one inside the CPU."""
        kind = super().classify(function)
        return (
            replace(kind, resource_class="CUSTOM_IGPU") if kind and function.address == _INTEGRATED else kind
        )

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        device.whole.variables = {
            "ZE_AFFINITY_MASK": str(index),
            "ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1",
            "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE",  # Or the mask would count tiles.
        }


NAME = "intel_gpu"
DRIVER = IntelGpu
