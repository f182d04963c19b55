"""What a host offers right now, and which of that the server is speaking of."""

from collections.abc import Mapping
from typing import Any

from accel_agent.host import device_file
from accel_agent.pci import discovery
from accel_agent.pci.model import Device, Unit
from rackwright_common.host.duty import Host

Named = Mapping[str, Any]  # A unit, by its ids, route, serial and part.


class Lookout:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.machine = discovery.machine_at(host.sysfs)
        self.devices: list[Device] = []
        self.left_out: dict[str, str] = {}  # Why, by their routes.

    def look(self) -> list[str]:
        """Returns what an operator should know. It reads the device file again, which states may edit."""
        settings, notes = device_file.in_force(self._host.device_file, self._host.state_dir)
        self.machine = discovery.machine_at(self._host.sysfs, settings)
        found = discovery.survey(self.machine)
        self.devices = [each for each in found.devices if each.is_offered]
        ignored = (each.route for each in found.functions if settings.rule_for(each).ignore)
        self.left_out = dict.fromkeys(ignored, "the device file ignores it")
        self.left_out |= {each.function.route: each.left_out for each in found.devices if each.left_out}
        return [*notes, *found.notes]

    def find(self, named: Named) -> tuple[Device | None, Unit | None]:
        device = next((each for each in self.devices if _is_of(named, each)), None)
        units = device.units if device else []
        return device, next((unit for unit in units if unit.part == named["part"]), None)


def _is_of(named: Named, device: Device) -> bool:
    """The server's addresses may be from before a reboot, so they count only while it knows no route."""
    function = device.function
    if (named["vendor_id"], named["product_id"]) != (function.vendor_id, function.product_id):
        return False
    if named["route"] is None:
        return bool(named["card_address"] == function.address)
    same_card = None in (named["serial"], device.serial) or named["serial"] == device.serial
    return bool(same_card and named["route"] == function.route)
