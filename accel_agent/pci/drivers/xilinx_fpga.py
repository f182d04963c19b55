"""Xilinx Alveo cards. Each shows a management function and, after that, the one that users open."""

import os
import shutil
from pathlib import Path

from accel_agent.pci import bitstreams
from accel_agent.pci.driver import Driver, Machine, Row, trait
from accel_agent.pci.model import Device
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs

_MAGIC = b"xclbin2\0"
_TOOLS = ("xrt-smi", "xbutil")  # It was renamed.


class XilinxFpga(Driver):
    rows = (
        Row("10ee", ".*", "1200", "FPGA", "FPGA", ("CUSTOM_FPGA_XILINX", "CUSTOM_FPGA_PRODUCT_ID_{product}")),
    )
    one_per_card = True

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        region, function = (
            (sysfs.text(folder / name) or "").rpartition("\n")[2] or None
            for name in ("interface_uuids", "xclbinuuid")
        )
        device.note(region_id=region, function_id=function)
        for name, value in (("FPGA_REGION_XILINX", region), ("FPGA_FUNCTION_ID_XILINX", function)):
            if value and value.strip("0-"):
                device.whole.traits.add(trait(name, value.replace("-", "")))
        bitstreams.mark_programmable(device, machine)

    def program_command(self, device: Device, image: Path, region: str | None) -> list[str]:
        """It loads a kernel. The card's shell, in flash, is left alone."""
        with image.open("rb") as file:
            if file.read(len(_MAGIC)) != _MAGIC:
                raise RackwrightError("the image is not an xclbin file.")
        if region:  # Otherwise the tool itself compares the two.
            bitstreams.require_region(device, region)
        path = os.pathsep.join([*os.get_exec_path(), "/opt/xilinx/xrt/bin"])
        tool = next(filter(None, (shutil.which(name, path=path) for name in _TOOLS)), _TOOLS[0])
        return [tool, "program", "--device", device.function.address, "--user", str(image)]


NAME = "xilinx_fpga"
DRIVER = XilinxFpga
