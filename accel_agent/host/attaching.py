"""Preparing a device for its user, and cleaning it afterwards. Each step is safe to repeat."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from accel_agent.host import programming, vfio, vgpus
from accel_agent.host.journal import Entry, Journal
from accel_agent.host.kernel import DeviceError
from accel_agent.host.lookout import Lookout, Named
from accel_agent.pci import facts, guards
from accel_agent.pci.driver import Machine
from accel_agent.pci.host_use import HostUse
from rackwright_common.host.link import Link

Attachment = Mapping[str, Any]  # As in accel_agent.api.agents.


def is_intact(uuid: str, entry: Entry, machine: Machine) -> bool:
    """A card that falls off the bus comes back as it was at boot."""
    if entry.vgpu_at and not vgpus.exists(uuid, entry.vgpu_at, machine):
        return False
    return all(vfio.driver_of(address, machine) == vfio.VFIO for address in entry.moved)


class Attacher:
    """`lookout` must have looked just now. `held` is every unit of this host that somebody holds."""

    def __init__(self, lookout: Lookout, held: Sequence[Named], journal: Journal, link: Link) -> None:
        self._lookout, self._held, self._journal, self._link = lookout, held, journal, link
        self._machine = lookout.machine

    def prepare(self, attachment: Attachment) -> None:
        device, unit = self._lookout.find(attachment)
        if not device or not unit or unit.vgpu_type != attachment["vgpu_type"]:
            raise DeviceError((device and device.whole.withheld) or "it is no longer there.")
        uuid, is_for_guest = attachment["uuid"], attachment["purpose"] == "guest"
        # After a reboot, its holder may have been quicker to start than the agent.
        if why := (attachment["stage"] == "preparing" and unit.why_not) or (is_for_guest and unit.obstacle):
            raise DeviceError(f"{why}.")
        if attachment["image"]:
            programming.load(device, attachment["image"], self._link, self._machine)
        if unit.vgpu_type:
            self._make_vgpu(uuid, unit.address, unit.vgpu_type)
        elif is_for_guest:
            group = self._own_group(unit.address, attachment["holder"])
            if self._machine.settings.rule_for(device.function).passthrough:
                self._take(uuid, group)
        self._journal.of(uuid).prepared = attachment["version"]
        self._journal.save()

    def clean(self, attachment: Attachment) -> None:
        device, unit = self._lookout.find(attachment)
        uuid, was_used = attachment["uuid"], attachment["purpose"] != "program"
        if was_used and attachment["resets"] and not device:
            raise DeviceError("it must be reset, and is not there.")
        if was_used and unit and unit.resets:
            self._reset(uuid, unit.address)
        self.undo(uuid)

    def undo(self, uuid: str) -> None:
        """All that the journal has for it."""
        entry = self._journal.of(uuid)
        if entry.vgpu_at:
            vgpus.remove(uuid, entry.vgpu_at, self._machine)
        taken = [each for each in entry.moved if vfio.driver_of(each, self._machine) == vfio.VFIO]
        self._require_closed(taken)
        for address in taken:  # No driver can bind while any of the group is on vfio.
            vfio.unbind(address, self._machine)
        for address, earlier in entry.moved.items():
            vfio.give_back(address, earlier, self._machine)
        self._journal.forget(uuid)

    def _reset(self, uuid: str, address: str) -> None:
        if why := HostUse(self._machine).any(vfio.folder(address, self._machine)):
            raise DeviceError(f"it is not reset while {why}.")
        self._require_closed([address])
        self._journal.of(uuid).moved.setdefault(address, vfio.driver_of(address, self._machine))
        self._journal.save()
        vfio.reset(address, self._machine)

    def _make_vgpu(self, uuid: str, address: str, wanted: str) -> None:
        entry = self._journal.of(uuid)
        if not (entry.vgpu_at and vgpus.exists(uuid, address, self._machine)):
            vgpus.check_free(address, self._machine)
            entry.vgpu_at = address
            self._journal.save()
            vgpus.make(uuid, address, wanted, self._machine)

    def _own_group(self, address: str, holder: str) -> list[str]:
        """Another member may have been given out before the device file tied it to this one."""
        group = [
            each.address for each in guards.endpoints(vfio.folder(address, self._machine), self._machine)
        ]
        for other in self._held:
            _, unit = self._lookout.find(other)
            if unit and unit.address in group and other["holder"] != holder:
                raise DeviceError(f"its IOMMU group also holds {unit.address}, which is not free.")
        return group

    def _take(self, uuid: str, group: Sequence[str]) -> None:
        """A function that somebody else put on a vfio driver is left there, also afterwards."""
        entry = self._journal.of(uuid)
        entry.moved = {address: driver for address, driver in entry.moved.items() if address in group}
        drivers = {address: vfio.driver_of(address, self._machine) for address in group}
        moving = [address for address in group if "vfio" not in (drivers[address] or "")]
        self._require_closed(moving)
        for address in moving:
            entry.moved.setdefault(address, drivers[address])
            self._journal.save()
            vfio.take(address, self._machine)

    def _require_closed(self, addresses: Iterable[str]) -> None:
        """Unbinding would hang, or pull the device out from under a job or a guest."""
        use, units = HostUse(self._machine), [unit for each in self._lookout.devices for unit in each.units]
        for address in addresses:
            own = [unit for unit in units if unit.address == address]
            folder = vfio.folder(address, self._machine)
            nodes = [
                *(node for unit in own for node in unit.nodes),
                *facts.nodes(folder),
                *facts.vfio_nodes(folder),
            ]
            if why := use.opener(nodes) or next((unit.busy for unit in own if unit.busy), None):
                raise DeviceError(f"{address} keeps its driver while {why}.")
