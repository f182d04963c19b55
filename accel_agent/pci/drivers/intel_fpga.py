"""Intel's programmable acceleration cards, under the kernel's DFL driver."""

import json
from pathlib import Path

from accel_agent.pci import bitstreams, functions
from accel_agent.pci.driver import Driver, Machine, Row, trait
from accel_agent.pci.model import Device
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs

_MAGIC = b"XeonFPGA\xb7GBSv001"
_TRAITS = ("CUSTOM_FPGA_INTEL", "CUSTOM_FPGA_PRODUCT_ID_{product}")


class IntelFpga(Driver):
    rows = (
        Row("8086", "09c4", "", "FPGA", "FPGA", (*_TRAITS, "CUSTOM_FPGA_INTEL_PAC_ARRIA10")),
        Row("8086", "09c5|0b2b|0b2c|0b30|bcbd|bcc0|bcce|bccf", "", "FPGA", "FPGA", _TRAITS),
        Row("1172", ".*", "1200", "FPGA", "FPGA", _TRAITS),
    )

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        def first(pattern: str) -> str | None:
            return next(map(sysfs.text, sorted(folder.glob(f"fpga_region/region*/{pattern}"))), None)

        region = first("dfl-fme.*/dfl-fme-region.*/fpga_region/region*/compat_id")
        function = first("dfl-port.*/afu_id")
        device.note(region_id=region, function_id=function)
        for name, value in (("FPGA_REGION_INTEL", region), ("FPGA_FUNCTION_ID_INTEL", function)):
            if value:
                device.whole.traits.add(trait(name, value))
        device.whole.nodes += (f"/dev/{port.name}" for port in folder.glob("fpga_region/region*/dfl-port.*"))
        bitstreams.mark_programmable(device, machine)

    def program_command(self, device: Device, image: Path, region: str | None) -> list[str]:
        with image.open("rb") as file:
            magic, length = file.read(16), int.from_bytes(file.read(4), "little")
            try:
                built_for = json.loads(file.read(min(length, 2**20)))["afu-image"]["interface-uuid"]
            except (ValueError, LookupError, TypeError, RecursionError):
                built_for = None
        if magic != _MAGIC or not isinstance(built_for, str):
            raise RackwrightError("the image is not a GBS file that names its interface.")
        for each in filter(None, (built_for, region)):
            bitstreams.require_region(device, each)
        domain, bus, slot, function = functions.parts_of(device.function.address)
        card = "--segment", f"0x{domain}", "--bus", f"0x{bus}", "--device", f"0x{slot}"
        return ["fpgaconf", *card, "--function", function, str(image)]


NAME = "intel_fpga"
DRIVER = IntelFpga
