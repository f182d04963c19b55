"""Huawei Ascend."""

from pathlib import Path

from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device

_TRAITS = ("CUSTOM_ASCEND", "CUSTOM_ASCEND_{product}")


class Ascend(Driver):
    # Huawei's BMCs, NICs and chipset functions have this vendor id too.
    rows = (Row("19e5", "d100|d500|d80[0-9a-f]", "", "AICHIP", "CUSTOM_AICHIP", _TRAITS),)

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        device.whole.variables = dict.fromkeys(
            ("ASCEND_RT_VISIBLE_DEVICES", "ASCEND_VISIBLE_DEVICES"), str(index)
        )
        device.whole.nodes.append(f"/dev/davinci{index}")
        device.whole.shared_nodes = "/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"


NAME = "ascend"
DRIVER = Ascend
