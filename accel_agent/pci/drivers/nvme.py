"""NVMe drives."""

import re
from pathlib import Path

from accel_agent.pci.driver import Driver, Machine, Row
from accel_agent.pci.model import Device
from rackwright_common.host import sysfs


class Nvme(Driver):
    rows = (Row(".*", ".*", "0108", "NVME", "CUSTOM_NVME", ("CUSTOM_NVME_{vendor}_{product}",)),)

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        for controller in sysfs.entries(folder / "nvme")[:1]:
            device.serial, device.model = sysfs.text(controller / "serial"), sysfs.text(controller / "model")
            disks = sysfs.entries(controller, r"nvme\d+(c\d+)?n\d+")
            device.whole.nodes += ("/dev/" + re.sub(r"c\d+", "", disk.name) for disk in disks)


NAME = "nvme"
DRIVER = Nvme
