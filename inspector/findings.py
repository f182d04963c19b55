"""What an inspection hook is given, and what it fills in."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from oslo_config import cfg

from inspector import lldp
from inspector.report import Inventory, Report


class InspectionFailed(Exception):
    """Raised by a hook to end the inspection. Its message becomes the node's last_error."""


@dataclass
class Findings:
    conf: cfg.ConfigOpts
    node: Mapping[str, Any]  # Its fields before this inspection, with secrets masked. Only to be read.
    raw: Mapping[str, Any]  # The whole report, as it was posted. Only to be read.
    report: Report
    plugin_data: dict[str, Any]  # Stored beside the inventory. It starts as the rest of the report.
    properties: dict[str, Any] = field(default_factory=dict)
    capabilities: dict[str, str] = field(default_factory=dict)
    traits: set[str] = field(default_factory=set)
    new_ports: set[str] = field(default_factory=set)  # The MACs that should have a port.
    port_fields: dict[str, dict[str, Any]] = field(default_factory=dict)  # By MAC, for new and old ports.
    warnings: list[str] = field(default_factory=list)

    @property
    def inventory(self) -> Inventory:
        return self.report.inventory or Inventory()

    @functools.cached_property
    def neighbours(self) -> dict[str, lldp.Neighbour]:
        """What the switch at each MAC says of itself."""
        return lldp.neighbours(self.report, self.raw, self.warnings)

    def port(self, mac: str) -> dict[str, Any]:
        return self.port_fields.setdefault(mac, {})


# A hook reads and writes only its Findings. It may run twice for one report.
Hook = Callable[[Findings], None]
