"""Intel Gaudi, once Habana's."""

from pathlib import Path

from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device
from rackwright_common.host import sysfs


class Gaudi(Driver):
    rows = (Row("1da3", ".*", "", "AICHIP", "CUSTOM_AICHIP", ("CUSTOM_GAUDI", "CUSTOM_GAUDI_{product}")),)
    kernel_drivers = ("habanalabs",)

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        number = next((each.name[5:] for each in sysfs.entries(folder / "accel", r"accel\d+")), None)
        device.whole.variables = {"HABANA_VISIBLE_DEVICES": number or str(index)}
        if number:
            device.whole.nodes.append(f"/dev/accel/accel_controlD{number}")
        if module := sysfs.text(folder / "module_id"):
            device.whole.variables["HABANA_VISIBLE_MODULES"] = module


NAME = "gaudi"
DRIVER = Gaudi
