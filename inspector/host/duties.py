"""The agent's duty towards the inspector."""

import time

from inspector.host import collector
from rackwright_common.host.duty import Report


class InventoryReport(Report):
    """Every hour if the hardware has changed, and whenever an inspection asks."""

    service, path = "baremetal-introspection", "/v1/agent/inventory"
    interval = 3600.0
    on_work = True
    _looked_at = float("-inf")

    def look(self) -> dict[str, object]:
        return collector.collect(self.host.sysfs, self.host.name)

    def forget_what_was_seen(self) -> None:
        self._looked_at = float("-inf")

    def run(self) -> None:
        if self.host.link.call(self.service, "GET", self.path)["wanted"]:
            self._sent = None
        if self._sent is None or time.monotonic() - self._looked_at > self.interval / 2:
            super().run()
            self._looked_at = time.monotonic()
