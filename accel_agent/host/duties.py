"""The agent's duty towards the accelerator service."""

from accel_agent.pci import discovery, functions
from rackwright_common.host.duty import Report


class DeviceReport(Report):
    service, path = "accelerator", "/v2/agent/devices"

    def look(self) -> dict[str, object]:
        devices = [
            found.summary()
            | {"resource_class": found.kind.resource_class, "traits": sorted(found.kind.traits)}
            for found in discovery.accelerators(functions.read_all(self.host.sysfs))
        ]
        return {"devices": devices}
