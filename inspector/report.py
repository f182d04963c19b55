"""The parts of ironic-python-agent's report that we read. A malformed part is only a warning."""

from typing import Annotated, Any

from pydantic import Field, ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticUseDefault

from inventory_api.identity import Signals, mac_address
from rackwright_common.http.models import LenientInput

# A BMC's USB network gadget often has the same MAC on every machine of a model.
_BMC_USB_DRIVERS = ("cdc_ether", "cdc_eem", "rndis_host")
_MOST_PARTS = 8192
_LONGEST_TEXT, _LONGEST_ERROR = 255, 2000

Quantity = Annotated[int, Field(ge=0, lt=2**63)]


class _Part(LenientInput):
    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if isinstance(value, str):  # Firmware pads its strings with NULs.
            value = value.replace("\0", "")[: _LONGEST_ERROR if info.field_name == "error" else _LONGEST_TEXT]
        try:
            return check(value)
        except ValidationError:
            if value is not None and info.context is not None:
                info.context.append(
                    f"Ignored the malformed field {info.field_name} of {cls.__name__.lower()}."
                )
            raise PydanticUseDefault from None


class Interface(_Part):
    name: str = ""
    mac_address: str = ""
    ipv4_address: str = ""
    ipv6_address: str = ""
    has_carrier: bool = False
    driver: str = ""

    @property
    def mac(self) -> str | None:
        """None if it has no address that is the machine's own."""
        return None if self.driver in _BMC_USB_DRIVERS else mac_address(self.mac_address)


class Cpu(_Part):
    count: Quantity = 0
    architecture: str = ""
    flags: list[str] = Field(default=[])


class Memory(_Part):
    total: Quantity = 0
    physical_mb: Quantity = 0


class Disk(_Part):
    name: str = ""
    size: Quantity = 0


class Vendor(_Part):
    manufacturer: str = ""
    serial_number: str = ""


class Boot(_Part):
    current_boot_mode: str = ""
    pxe_interface: str = ""


class Inventory(_Part):
    interfaces: list[Interface] = Field(default=[], max_length=_MOST_PARTS)
    cpu: Cpu = Field(default_factory=Cpu)
    memory: Memory = Field(default_factory=Memory)
    disks: list[Disk] = Field(default=[], max_length=_MOST_PARTS)
    system_vendor: Vendor = Field(default_factory=Vendor)
    boot: Boot = Field(default_factory=Boot)
    bmc_address: str = ""
    bmc_v6address: str = ""

    def signals(self, *more_macs: str) -> Signals:
        return Signals.of(
            macs=[*(interface.mac for interface in self.interfaces), *more_macs],
            serial=self.system_vendor.serial_number,
            bmc_addresses=[self.bmc_address, self.bmc_v6address],
        )


class PciDevice(_Part):
    vendor_id: str = ""
    product_id: str = ""
    class_code: str = Field(default="", alias="class")
    bus: str = ""


class Report(_Part):
    inventory: Inventory | None = None
    root_disk: Disk | None = None
    boot_interface: str = ""
    pci_devices: list[PciDevice] = Field(default=[], max_length=_MOST_PARTS)
    error: str = ""

    def signals(self) -> Signals:
        return (self.inventory or Inventory()).signals(self.boot_interface)
