"""A PCI function, and what a driver makes of one."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class PciFunction:
    """Ids are hex digits in lower case, without 0x."""

    address: str
    vendor_id: str
    product_id: str
    class_code: str = ""  # Six digits: class, subclass, interface.
    revision: str | None = None
    numa_node: int | None = None
    bridges: tuple[str, ...] = ()  # From the host bridge down.
    is_virtual: bool = False  # An SR-IOV virtual function.


@dataclass(frozen=True)
class Kind:
    type: str  # Cyborg's name for it: GPU, FPGA, AICHIP and so on.
    resource_class: str
    traits: frozenset[str]


# Returns None for a function that is not one of the driver's accelerators.
Driver = Callable[[PciFunction], Kind | None]
