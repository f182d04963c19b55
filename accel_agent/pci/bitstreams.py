"""What FPGA drivers share."""

from accel_agent.pci.driver import Machine
from accel_agent.pci.model import Device
from rackwright_common.errors import RackwrightError

PROGRAMMABLE = "CUSTOM_FPGA_PROGRAMMABLE"


def plain(uuid: str) -> str:
    return uuid.replace("-", "").lower()


def mark_programmable(device: Device, machine: Machine) -> None:
    if machine.settings.rule_for(device.function).program:
        device.whole.traits.add(PROGRAMMABLE)


def require_region(device: Device, built_for: str) -> None:
    if plain(own := device.details.get("region_id", "unknown")) != plain(built_for):
        raise RackwrightError(
            f"the image was built for the region {built_for[:80]}, and the card's is {own}."
        )
