"""Working out what one report means for its node.

Nothing is written here, so a dry run takes the same path.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from inspector import draft, hook_chain
from inspector.draft import Draft, Terms
from inspector.findings import Findings
from inventory_api import identity, nodes, ports, reports
from rackwright_common.db.columns import Row
from rackwright_common.runtime import Runtime


@dataclass
class Inspection:
    node: Row
    head: Row  # The report's row, without its body.
    found: Findings
    failure: str | None
    present_ports: dict[str, Row]
    holdings: identity.Holdings
    draft: Draft

    @property
    def sets_identity(self) -> bool:
        """A host keeps the identity that it joined with, or it could pose as one that has yet to join."""
        return bool(
            self.head.source == reports.RAMDISK or (self.head.source == reports.HOST and self.node.replacing)
        )


def through_hooks(
    runtime: Runtime,
    conn: sa.Connection,
    node: Row,
    head: Row,
    raw: dict[str, Any] | None = None,
    *,
    as_if_new: bool = False,
) -> Inspection:
    found, failure = hook_chain.run(runtime, draft.fields_of(node), raw or reports.content(conn, head))
    signals = found.report.signals
    holdings, at_macs = identity.holdings(conn, signals), ports.own_or_at(conn, node.uuid, found.report.nics)
    present = {mac: port for mac, port in at_macs.items() if port.node_uuid == node.uuid}
    foreign = dict.fromkeys(holdings.macs_of_other_machines(node.uuid), "other machines report that MAC too")
    for mac in at_macs.keys() - present.keys():
        foreign[mac] = f"node {nodes.label(nodes.get(conn, at_macs[mac].node_uuid))} has it"
    if head.source == reports.HOST and not node.replacing:
        found.new_ports &= set(identity.remembered(conn, node.uuid, "machine").macs)
    # Only at first, or the rules for new machines would undo what an operator has set since.
    addresses, is_new = signals.bmc_addresses, as_if_new or node.inspection_finished_at is None
    found.plugin_data |= {
        "auto_discovered": bool(node.driver_internal_info.get("auto_discovered") and is_new),
        "ipmi_address": next((each for each in addresses if ":" not in each), None),
        "ipmi_v6address": next((each for each in addresses if ":" in each), None),
        **_basics(found),
    }
    drafted = draft.start(node, present, found, _terms(runtime.conf, node, head.source, foreign))
    return Inspection(node, head, found, failure, present, holdings, drafted)


def _basics(found: Findings) -> dict[str, Any]:
    return {
        key: found.properties[key] for key in ("cpus", "cpu_arch", "memory_mb") if key in found.properties
    }


def _terms(conf: cfg.ConfigOpts, node: Row, source: str, foreign: dict[str, str]) -> Terms:
    options = conf.processing
    if node.replacing:
        return Terms(True, "added" if options.keep_ports == "added" else "present", True, foreign)
    if source == reports.HOST:
        # A ramdisk reads the firmware's tables and sees more than a running kernel shows.
        asked = node.step is not None or node.inspection_finished_at is None
        return Terms(asked and options.overwrite_existing, "all", False, foreign)
    # A BMC often knows nothing of add-in cards.
    keep_ports = options.keep_ports if source == reports.RAMDISK else "all"
    return Terms(options.overwrite_existing, keep_ports, options.update_pxe_enabled, foreign)
