"""What an inspection hook is given, and what it fills in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from oslo_config import cfg

from inspector.report import Inventory, Report


class InspectionFailed(Exception):
    """Raised by a hook to end the inspection. Its message becomes the node's last_error."""


@dataclass
class Findings:
    conf: cfg.ConfigOpts
    raw: Mapping[str, Any]  # The whole report, as it was posted.
    report: Report

    properties: dict[str, Any] = field(default_factory=dict)
    capabilities: dict[str, str] = field(default_factory=dict)
    ports: dict[str, bool] = field(default_factory=dict)  # From a MAC to whether it boots from the network.
    warnings: list[str] = field(default_factory=list)

    @property
    def inventory(self) -> Inventory:
        return self.report.inventory or Inventory()


# A hook reads and writes only its Findings. It may run twice for one report.
Hook = Callable[[Findings], None]
