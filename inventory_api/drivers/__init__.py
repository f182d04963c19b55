"""Node drivers: how each kind of machine is reached."""

from inventory_api.drivers import redfish
from inventory_api.drivers.interface import Driver
from rackwright_common.errors import Invalid

MANUAL = "manual-management"

_DRIVERS = {
    "redfish": Driver(inspect_interfaces=("agent",), check=redfish.check, bmc=redfish.RedfishBmc),
    MANUAL: Driver(inspect_interfaces=("agent",)),
    "fake-hardware": Driver(inspect_interfaces=("fake", "agent"), pretends_power=True),
}


def named(name: str) -> Driver:
    if name not in _DRIVERS:
        raise Invalid(f"driver: {name} is not supported. The drivers are {', '.join(_DRIVERS)}.")
    return _DRIVERS[name]
