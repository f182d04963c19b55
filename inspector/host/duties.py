"""The agent's duty towards the inspector."""

from inspector.host import collector
from rackwright_common.host.duty import Report


class InventoryReport(Report):
    service, path = "baremetal-introspection", "/v1/agent/inventory"
    interval = 3600.0

    def look(self) -> dict[str, object]:
        return collector.collect(self.host.sysfs, self.host.name)
