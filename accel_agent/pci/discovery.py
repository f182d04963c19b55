"""Finding a machine's devices. Nothing is changed."""

import functools
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from accel_agent.pci import facts, functions, guards, topology_files, units
from accel_agent.pci.driver import Driver, Machine, trait
from accel_agent.pci.model import Device, Kind, PciFunction, Unit
from accel_agent.pci.settings import UNLISTED, Rule, Settings, load
from rackwright_common.errors import SetupError
from rackwright_common.host import sysfs
from rackwright_common.plugins import Plugins
from scheduler.positions import GUEST_ONLY, RDMA_TRAIT

LOG = logging.getLogger(__name__)

DRIVERS = Plugins[type[Driver]]("accel_agent.pci.drivers", "DRIVER", "rackwright.accelerator_drivers")
_BY_ID = "pci"  # The driver's name for what only the device file makes a device.
_NIC_CLASSES = ("0200", "0207")  # Ethernet and InfiniBand.


class Survey(NamedTuple):
    functions: list[PciFunction]
    devices: list[Device]
    notes: list[str]  # What an operator should know, and that concerns no one device.

    @property
    def accelerators(self) -> list[Device]:
        return [device for device in self.devices if device.kind.is_accelerator]


def machine_at(root: Path, settings: Settings | None = None) -> Machine:
    return Machine(root, settings or Settings(), ask_vendors=root == sysfs.REAL)


def checked_settings(path: Path) -> Settings:
    """Raises SetupError for a device file that is wrong, or that names a topology file that is."""
    if (found := load(path)).topology:
        topology_files.read(found.topology)
    return found


@functools.cache
def drivers() -> dict[str, Driver]:
    found: dict[str, Driver] = {}
    for name, make in DRIVERS.each_that_loads():
        with _apart(name):
            found[name] = make()
    return dict(sorted(found.items(), key=lambda entry: entry[1].last_resort)) | {_BY_ID: Driver()}


def classify(function: PciFunction) -> Kind | None:
    """What accelerator it is, if any, from its ids alone."""
    found = _recognise(function)
    return found[1] if found and found[1].is_accelerator else None


def survey(machine: Machine) -> Survey:
    found, notes = functions.read_all(machine.root), []
    if path := machine.settings.topology:
        try:
            found = topology_files.laid_over(found, path)
        except SetupError as error:
            notes.append(f"The topology file has no effect. {error}")
    devices = _devices(found, machine.settings)
    slots = facts.slots(machine.root)
    for device in devices:
        with _apart(device.driver, [device]):
            facts.add(device, slots)
    ignored = [each for each in found if machine.settings.rule_for(each).ignore and not each.physical]
    for name, driver in drivers().items():
        unseen = [each for each in ignored if (_recognise(each) or [None])[0] == name]
        _examine(driver, [device for device in devices if device.driver == name], unseen, machine)
    for device in devices:
        with _apart(device.driver, [device]):
            device.units = units.of(device, drivers()[device.driver], machine)
        device.units = device.units or [device.whole]
    guards.mark([device for device in devices if device.is_wanted], machine)
    notes += (
        f"The entry for {rule} in the device file matches nothing."
        for rule in machine.settings.devices
        if not any(rule.covers(function) for function in found if not function.physical)
    )
    return Survey(found, devices, notes)


def described_in(path: Path, settings: Settings) -> Survey:
    """Of the machine that a topology file is about."""
    found = topology_files.read(path)
    devices = _devices(found, settings)
    for device in devices:
        device.units = [device.whole]
    return Survey(found, devices, [])


def _devices(found: Sequence[PciFunction], settings: Settings) -> list[Device]:
    physical = [function for function in found if not function.physical]  # Or one card would count twice.
    devices = [device for each in physical if (device := _device(each, settings.rule_for(each)))]
    last = {(device.driver, device.function.card): device for device in devices}
    devices = [
        device
        for device in devices
        if not drivers()[device.driver].one_per_card or last[device.driver, device.function.card] is device
    ]
    nics = [device.function for device in devices if RDMA_TRAIT in device.kind.traits] or [
        each
        for each in physical
        if each.class_code.startswith(_NIC_CLASSES) and not settings.rule_for(each).ignore
    ]
    for device in devices:
        if device.kind.type != "NIC":
            device.nearest_nics = _nearest(device.function, nics)
    return devices


def _device(function: PciFunction, rule: Rule) -> Device | None:
    if rule.ignore or function.class_code.startswith(guards.BRIDGE_CLASSES):
        return None
    if not (known := _recognise(function)) and rule is UNLISTED:
        return None
    traits = frozenset([trait("PCI", function.vendor_id, function.product_id)])
    driver, kind = known or (_BY_ID, Kind("PCI", "CUSTOM_PCI", traits))
    network = [trait(rule.physical_network)] if rule.physical_network else []
    kind = replace(
        kind,
        type=rule.type or kind.type,
        resource_class=rule.resource_class or kind.resource_class,
        traits=kind.traits.union(rule.traits, network),
    )
    whole = Unit("", function.address, kind.resource_class, set(kind.traits))
    if rule.physical_network:
        whole.handle_info["physical_network"] = rule.physical_network
    is_wanted = rule is not UNLISTED or kind.is_accelerator or RDMA_TRAIT in kind.traits
    return Device(
        function, kind, driver, whole, is_wanted=is_wanted, fabric=function.fabric, links=dict(function.links)
    )


def _recognise(function: PciFunction) -> tuple[str, Kind] | None:
    if function.class_code.startswith(guards.BRIDGE_CLASSES):
        return None
    for name, driver in drivers().items():
        try:
            if kind := driver.classify(function):
                return name, kind
        except Exception:  # One driver's fault must hide no other driver's devices.
            LOG.exception("The accelerator driver %s failed on %s.", name, function.address)
    return None


def _examine(
    driver: Driver, devices: Sequence[Device], ignored: Sequence[PciFunction], machine: Machine
) -> None:
    """A vendor's software numbers the devices that we ignore too."""
    for device in devices:
        if not _is_running(driver, device.function, machine):
            device.is_silent = True
            device.whole.traits.add(GUEST_ONLY)
    if not (ours := [device for device in devices if not device.is_silent]):
        return
    seen = [
        *(each for each in ignored if _is_running(driver, each, machine)),
        *(each.function for each in ours),
    ]
    numbered = sorted((each.address for each in seen), key=functions.in_bus_order)
    for device in ours:
        with _apart(device.driver, [device]):
            driver.examine(device, facts.folder_of(device), numbered.index(device.function.address), machine)
    if machine.ask_vendors:
        with _apart(ours[0].driver, ours):
            driver.probe(ours, machine)


def _is_running(driver: Driver, function: PciFunction, machine: Machine) -> bool:
    """A copy of a machine's sysfs often lacks the links to drivers."""
    if not (bound := sysfs.link_name(f"{function.folder}/driver")):
        return not (driver.kernel_drivers and machine.ask_vendors)
    return bound in driver.kernel_drivers if driver.kernel_drivers else "vfio" not in bound


@contextmanager
def _apart(driver: str, devices: Sequence[Device] = ()) -> Iterator[None]:
    """A failure withholds the devices that it was about, and no others."""
    try:
        yield
    except Exception as error:
        LOG.exception("The accelerator driver %s failed.", driver)
        for device in devices:
            device.whole.withheld = f"the {driver} driver failed on it: {error!r}"


def _nearest(function: PciFunction, nics: Sequence[PciFunction]) -> list[str]:
    """The NICs that share the most bridges with it, or failing that its NUMA node."""

    def closeness(nic: PciFunction) -> tuple[int, bool]:
        shared = len(set(function.bridges) & set(nic.bridges))
        return shared, function.numa_node is not None and nic.numa_node == function.numa_node

    each = [(closeness(nic), nic.address) for nic in nics]
    best = max((near for near, _ in each), default=(0, False))
    return [address for near, address in each if any(best) and near == best]
