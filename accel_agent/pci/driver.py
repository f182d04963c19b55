"""What an accelerator driver plug-in is: rows of a table, and what it can add about a device."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from accel_agent.pci.model import Device, Kind, PciFunction, Unit
from accel_agent.pci.settings import Settings
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs


class Row(NamedTuple):
    """The three patterns are regular expressions. `classes` need match only the start of a class code."""

    vendor: str
    products: str
    classes: str
    type: str
    resource_class: str
    traits: tuple[str, ...] = ()  # {vendor} and {product} stand for the ids.

    def kind_of(self, function: PciFunction) -> Kind | None:
        if not (
            re.fullmatch(self.vendor, function.vendor_id)
            and re.fullmatch(self.products, function.product_id)
            and re.match(self.classes, function.class_code)
        ):
            return None
        ids = {"vendor": function.vendor_id, "product": function.product_id}
        traits = (trait.format_map(ids).upper() for trait in self.traits if all(ids.values()))
        return Kind(self.type, self.resource_class, frozenset(traits))


@dataclass(frozen=True)
class Machine:
    root: Path  # Its sysfs.
    settings: Settings
    ask_vendors: bool  # Whether vendors' libraries speak of this machine.

    @property
    def proc(self) -> Path:
        return sysfs.proc(self.root)

    @property
    def boot_id(self) -> str:
        return sysfs.boot_id(self.root)


class Driver:
    """The first row that matches decides, among all drivers. Those of last resort come last."""

    rows: ClassVar[Sequence[Row]] = ()
    last_resort: ClassVar[bool] = False
    one_per_card: ClassVar[bool] = False  # Then only a card's last function counts.
    kernel_drivers: ClassVar[Sequence[str]] = ()  # If given, a device on any other is only for guests.
    vfs_need_vgpu_type: ClassVar[bool] = False
    brand: ClassVar[str | None] = None  # In vGPUs' traits, in place of the vendor's id.

    def classify(self, function: PciFunction) -> Kind | None:
        return next(filter(None, (row.kind_of(function) for row in self.rows)), None)

    def examine(self, device: Device, folder: Path, index: int, machine: Machine) -> None:
        """Add what sysfs says. `index` counts this driver's devices that programs can see, in bus order."""

    def examine_virtual(self, unit: Unit, folder: Path) -> None:
        """Likewise for an SR-IOV virtual function."""

    def probe(self, devices: Sequence[Device], machine: Machine) -> None:
        """Add what the vendor's own software says. This must return in a bounded time."""

    def vfs_command(self, device: Device, count: int) -> list[str] | None:
        """For a device on which writing to sriov_numvfs is not enough."""
        return None

    def program_command(self, device: Device, image: Path, region: str | None) -> list[str]:
        """Raise if the image does not suit the device. `region` is what the image is said to be built for."""
        raise RackwrightError(f"the {device.driver} driver cannot program a device.")


def trait(*words: str) -> str:
    return "_".join(["CUSTOM", *re.findall("[A-Z0-9]+", " ".join(words).upper())])[:255]
