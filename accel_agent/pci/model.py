"""A PCI function, and what discovery makes of one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

NVSWITCH_CLASS, NVSWITCH_FABRIC = "0680", "nvswitch"
_NOT_ACCELERATORS = ("NIC", "NVME", "SSD")


@dataclass(frozen=True)
class PciFunction:
    """Ids are hex digits in lower case, without 0x. One that is unknown is empty."""

    address: str
    vendor_id: str
    product_id: str
    class_code: str = ""  # Up to six digits: class, subclass, interface.
    revision: str | None = None
    numa_node: int | None = None
    bridges: tuple[str, ...] = ()  # From the host bridge down.
    route: str = ""  # The way to it with no bus numbers, which a new card can change.
    physical: str | None = None  # For an SR-IOV virtual function: the address of its physical one.
    is_rdma: bool = False
    fabric: str | None = None  # This and the next are as in scheduler.positions.Position.
    links: tuple[tuple[str, int], ...] = ()
    folder: Path | None = None  # In sysfs. A function that only a topology file names has none.

    @property
    def card(self) -> str:
        return self.address.rpartition(".")[0]

    @property
    def ids(self) -> str:
        return f"{self.vendor_id or '????'}:{self.product_id or '????'}"


@dataclass(frozen=True)
class Kind:
    type: str  # Cyborg's name for it: GPU, FPGA, AICHIP and so on.
    resource_class: str
    traits: frozenset[str]

    @property
    def is_accelerator(self) -> bool:
        return self.type not in _NOT_ACCELERATORS


class Fault(NamedTuple):
    id: str  # Once it has been cleared, a fault with this id is ignored.
    message: str
    lasting: bool = False  # It is so now, rather than something that happened, and so cannot be cleared.


@dataclass
class Unit:
    """What one workload can be given: a whole device, a virtual function, a vGPU or a MIG slice."""

    part: str  # It tells the units of one device apart. That of the whole device is empty.
    address: str
    resource_class: str
    traits: set[str]
    handle_type: str = "PCI"
    handle_info: dict[str, str] = field(default_factory=dict)  # Besides the address.
    vgpu_type: str | None = None  # It is made when it is attached, and removed afterwards.
    variables: dict[str, str] = field(default_factory=dict)  # For the environment of a lease.
    nodes: list[str] = field(default_factory=list)  # Under /dev.
    shared_nodes: tuple[str, ...] = ()  # Those that all of a driver's devices need.
    resets: bool = False  # After each user.
    withheld: str | None = None  # Why it is not offered. This and the next two complete "... because".
    busy: str | None = None  # Likewise, but because somebody is using it now.
    obstacle: str | None = None  # Why no guest can have it.

    @property
    def why_not(self) -> str | None:
        return self.withheld or self.busy

    @property
    def is_function(self) -> bool:
        """Rather than a share of one."""
        return self.handle_type == "PCI" and not self.vgpu_type


@dataclass
class Device:
    function: PciFunction
    kind: Kind
    driver: str  # Ours, not the kernel's.
    whole: Unit
    units: list[Unit] = field(default_factory=list)  # What is offered: the whole, or its parts.
    model: str | None = None
    serial: str | None = None
    slot: str | None = None
    kernel_driver: str | None = None
    nearest_nics: list[str] = field(default_factory=list)
    fabric: str | None = None
    links: dict[str, int] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)  # They become attributes.
    degraded: str | None = None
    faults: list[Fault] = field(default_factory=list)
    is_silent: bool = False  # It is not on its vendor's kernel driver.
    is_wanted: bool = True  # Disks and plain NICs are a host's own, unless its operator lists them.
    left_out: str | None = None  # Why it is not reported, although it would be wanted.

    @property
    def is_offered(self) -> bool:
        return self.is_wanted and not self.left_out

    def note(self, **details: object) -> None:
        self.details |= {key: str(value)[:255] for key, value in details.items() if value is not None}

    def summary(self) -> dict[str, object]:
        function = self.function
        return {
            "address": function.address,
            "vendor_id": function.vendor_id or None,
            "product_id": function.product_id or None,
            "type": self.kind.type,
            "numa_node": function.numa_node,
            "nearest_nics": self.nearest_nics,
        }
