"""Picking the accelerators out of a machine's PCI functions."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from accel_agent.pci.model import Driver, Kind, PciFunction
from rackwright_common.plugins import Plugins

LOG = logging.getLogger(__name__)

DRIVERS = Plugins[Driver]("accel_agent.pci.drivers", "DRIVER", "rackwright.accelerator_drivers")
_LAST_RESORT = "processor"
_NIC_CLASSES = ("0200", "0207")  # Ethernet and InfiniBand.


@dataclass(frozen=True)
class Accelerator:
    function: PciFunction
    kind: Kind
    nearest_nics: list[str]

    def summary(self) -> dict[str, object]:
        function = self.function
        return {
            "address": function.address,
            "vendor_id": function.vendor_id,
            "product_id": function.product_id,
            "type": self.kind.type,
            "numa_node": function.numa_node,
            "nearest_nics": self.nearest_nics,
        }


def accelerators(functions: Sequence[PciFunction]) -> list[Accelerator]:
    physical = [
        function for function in functions if not function.is_virtual
    ]  # Or one card would count twice.
    nics = [function for function in physical if function.class_code.startswith(_NIC_CLASSES)]
    return [Accelerator(each, kind, _nearest(each, nics)) for each in physical if (kind := classify(each))]


@functools.cache
def _drivers() -> list[tuple[str, Driver]]:
    return sorted(DRIVERS.all().items(), key=lambda entry: entry[0] == _LAST_RESORT)


def classify(function: PciFunction) -> Kind | None:
    for name, driver in _drivers():
        try:
            if kind := driver(function):
                return kind
        except Exception:  # One driver's fault must hide no other driver's devices.
            LOG.exception("The accelerator driver %s failed on %s.", name, function.address)
    return None


def _nearest(function: PciFunction, nics: Sequence[PciFunction]) -> list[str]:
    """The NICs that share the most bridges with it, or failing that its NUMA node."""

    def closeness(nic: PciFunction) -> tuple[int, bool]:
        shared = len(set(function.bridges) & set(nic.bridges))
        return shared, function.numa_node is not None and nic.numa_node == function.numa_node

    best = max(map(closeness, nics), default=(0, False))
    return [nic.address for nic in nics if any(best) and closeness(nic) == best]
