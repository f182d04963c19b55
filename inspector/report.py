"""The parts of ironic-python-agent's report that we read. A malformed part is only a warning."""

import functools
from typing import Annotated, Any, NamedTuple

from pydantic import Field, ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticUseDefault

from accel_agent.pci import discovery
from accel_agent.pci.model import Kind, PciFunction
from inventory_api import root_disks
from inventory_api.signals import Signals, ip_address, own_mac, serial_number
from rackwright_common.http.models import LenientInput

# A BMC's USB network gadget often has the same MAC on every machine of a model.
_USB_GADGET_DRIVERS = ("cdc_ether", "cdc_eem", "cdc_ncm", "cdc_subset", "rndis_host")
MOST_PARTS = 8192
_LONGEST_TEXT, _LONGEST_ERROR = 255, 2000

Quantity = Annotated[int, Field(ge=0, lt=2**63)]


def clean(value: object, longest: int = _LONGEST_TEXT) -> str:
    """Firmware pads its strings with NULs."""
    return value.replace("\0", "")[:longest].strip() if isinstance(value, str) else ""


class _Part(LenientInput):
    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(cls, value: Any, check: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        if value is None:
            raise PydanticUseDefault
        if isinstance(value, str):
            value = clean(value, _LONGEST_ERROR if info.field_name == "error" else _LONGEST_TEXT)
        try:
            return check(value)
        except ValidationError as error:
            if info.context is not None:
                info.context.append(
                    f"Ignored the malformed field {info.field_name} of {cls.__name__.lower()}."
                )
            bad = {problem["loc"][0] for problem in error.errors() if problem["loc"]}
            if isinstance(value, list) and bad:  # The good entries are kept.
                return check([item for index, item in enumerate(value) if index not in bad])
            raise PydanticUseDefault from None


class Interface(_Part):
    name: str = ""
    mac_address: str = ""
    ipv4_address: str = ""
    ipv6_address: str = ""
    has_carrier: bool = False
    client_id: str = ""  # InfiniBand's.
    vendor: str = ""
    product: str = ""
    speed_mbps: int = 0
    driver: str = ""
    lldp: Any = None

    @property
    def addresses(self) -> list[str]:
        return list(filter(None, map(ip_address, (self.ipv4_address, self.ipv6_address))))


class Cpu(_Part):
    model_name: str = ""
    count: Quantity = 0
    socket_count: Quantity = 0
    architecture: str = ""
    flags: list[str] = Field(default=[], max_length=MOST_PARTS)


class Memory(_Part):
    total: Quantity = 0
    physical_mb: Quantity = 0


class Disk(_Part, root_disks.Disk):
    pass


class Firmware(_Part):
    version: str = ""


class Vendor(_Part):
    manufacturer: str = ""
    product_name: str = ""
    serial_number: str = ""
    firmware: Firmware = Field(default_factory=Firmware)


class Boot(_Part):
    current_boot_mode: str = ""
    pxe_interface: str = ""


class Identifying(_Part):
    """As much of an inventory as tells which machine it is."""

    interfaces: list[Interface] = Field(default=[], max_length=MOST_PARTS)
    system_vendor: Vendor = Field(default_factory=Vendor)
    boot: Boot = Field(default_factory=Boot)
    bmc_address: str = ""
    bmc_v6address: str = ""

    def nics(self, boot_mac: str | None) -> dict[str, Interface]:
        """One for each MAC that is the machine's own.

        VLANs and bonds repeat a MAC, and may hold its address.
        """
        found: dict[str, Interface] = {}
        for nic in sorted(self.interfaces, key=lambda nic: "." in nic.name or nic.name.startswith("bond")):
            mac = own_mac(nic.mac_address)
            if mac is None or (nic.driver in _USB_GADGET_DRIVERS and mac != boot_mac):
                continue
            if not (first := found.setdefault(mac, nic)).ipv4_address and nic is not first:
                addresses = {
                    "ipv4_address": nic.ipv4_address,
                    "ipv6_address": first.ipv6_address or nic.ipv6_address,
                }
                found[mac] = first.model_copy(update=addresses)
        return found

    def signals(self, boot_mac: str | None = None, bmc_address: str = "") -> Signals:
        return Signals.of(
            macs=self.nics(boot_mac),
            serial=self.system_vendor.serial_number,
            bmc_addresses=[self.bmc_address, self.bmc_v6address, bmc_address],
            boot_mac=boot_mac,
        )


class Inventory(Identifying):
    cpu: Cpu = Field(default_factory=Cpu)
    memory: Memory = Field(default_factory=Memory)
    disks: list[Disk] = Field(default=[], max_length=MOST_PARTS)


class PciDevice(NamedTuple):
    """Agents older than 6.3 give only the first two."""

    vendor_id: str
    product_id: str
    class_code: str
    bus: str
    numa_node: int | None


class Envelope(_Part):
    """What must be read before a report is acknowledged."""

    inventory: Identifying | None = None
    boot_interface: str = ""
    ipmi_address: str = ""  # Ocata's.
    error: str = ""

    @property
    def boot_mac(self) -> str | None:
        return own_mac(self.inventory.boot.pxe_interface if self.inventory else None) or own_mac(
            self.boot_interface
        )

    @functools.cached_property
    def signals(self) -> Signals:
        return (self.inventory or Identifying()).signals(self.boot_mac, self.ipmi_address)


class Report(Envelope):
    inventory: Inventory | None = None
    root_disk: Disk | None = None
    pci_devices: list[dict[str, Any]] | None = Field(default=None, max_length=MOST_PARTS)

    @functools.cached_property
    def nics(self) -> dict[str, Interface]:
        return self.inventory.nics(self.boot_mac) if self.inventory else {}

    @functools.cached_property
    def disks(self) -> list[Disk]:
        """Without empty virtual drives, and with a LUN once however many paths lead to it."""
        found: dict[object, Disk] = {}
        for number, disk in enumerate(self.inventory.disks if self.inventory else ()):
            # A RAID card gives all its volumes one serial number or WWN, but not both, nor one extension.
            names = disk.wwn_with_extension or disk.wwn, serial_number(disk.serial)
            if disk.size:
                found.setdefault((*names, disk.size) if any(names) else number, disk)
        return list(found.values())

    @functools.cached_property
    def pci(self) -> list[PciDevice]:
        """Read by hand, since a server has hundreds."""
        return [
            PciDevice(
                _hex(each.get("vendor_id")),
                _hex(each.get("product_id")),
                _hex(each.get("class")),
                clean(each.get("bus")),
                int(node) if (node := str(each.get("numa_node_id"))[:6].strip()).isdecimal() else None,
            )
            for each in self.pci_devices or ()
        ]

    @staticmethod
    def kind_of(device: PciDevice) -> Kind | None:
        """What accelerator it is, if any."""
        return _classified(device.bus, device.vendor_id, device.product_id, device.class_code)


@functools.lru_cache(4096)
def _classified(address: str, vendor_id: str, product_id: str, class_code: str) -> Kind | None:
    return discovery.classify(PciFunction(address, vendor_id, product_id, class_code))


def _hex(value: object) -> str:
    return _digits(value) if type(value) is str and len(value) < 20 else ""


@functools.lru_cache(4096)
def _digits(text: str) -> str:
    return clean(text).lower().removeprefix("0x")
