"""Taking a report: it is matched to a node and stored before it is acknowledged. Processing comes later."""

import sqlalchemy as sa

from inspector.report import Report
from inspector.tables import inspection_reports
from inventory_api import identity, nodes, provisioning
from inventory_api.identity import Signals
from inventory_api.states import AWAITING_CALLBACK, HAS_CALLED_BACK
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.reconciler import tasks

TASK = "inspector.report"
RAMDISK, HOST = "ramdisk", "host"


def from_ramdisk(conn: sa.Connection, report: Report, body: bytes) -> Row | None:
    """Return the node that waited for it, or None. A ramdisk has no credential, so no other is touched."""
    match = _inspected_node(conn, report.signals())
    node = nodes.find(conn, match.uuid, lock=True) if match else None
    if node and node.step in AWAITING_CALLBACK:
        _store(conn, node, RAMDISK, body)
        provisioning.callback_received(conn, node)
        return node
    return node if node and node.step in HAS_CALLED_BACK else None  # A repeat, after a reply that was lost.


def _inspected_node(conn: sa.Connection, signals: Signals) -> Row | None:
    for kind, found in identity.candidates(conn, signals):
        inspected = [node for node in found if node.step in (*AWAITING_CALLBACK, *HAS_CALLED_BACK)]
        if len(inspected) == 1:
            return inspected[0]
        if kind == "mac" and not inspected:  # It is another node's machine, whatever weaker signals say.
            return None
    return None


def explain_refusal(conn: sa.Connection, signals: Signals, address: str) -> str:
    """The details go to the event log: nobody watches a ramdisk's console, and its sender is unknown."""
    _, known = next(identity.candidates(conn, signals), ("", []))
    states = ", ".join(f"{nodes.label(node)} is '{node.provision_state}'" for node in known[:5])
    advice = f"Of the nodes that match, {states}." if known else "Enrol it, give it a port, and inspect it."
    message = f"A callback from {address} ({signals}) matches no one node that is waiting for one."
    sender = events.Subject("callback", signals.macs[0] if signals.macs else address, signals.serial)
    events.record(conn, sender, "refused", f"{message} {advice}", "warning")
    return f"{message} See 'rackwright events --kind callback'."


def from_host(conn: sa.Connection, host_uuid: str, body: bytes) -> Row:
    """The node comes from the host's credential, never from what the report says."""
    linked = nodes.of_host(conn, host_uuid)
    if linked is None:
        raise NotFound("This host has no node.")
    node = nodes.get(conn, linked.uuid, lock=True)
    latest = (
        sa.select(inspection_reports.c.body)
        .filter_by(node_uuid=node.uuid)
        .order_by(inspection_reports.c.id.desc())
    )
    if conn.scalar(latest.limit(1)) != body:
        _store(conn, node, HOST, body)
    return node


def _store(conn: sa.Connection, node: Row, source: str, body: bytes) -> None:
    row = {
        "node_uuid": node.uuid,
        "source": source,
        "body": body,
        "received_at": clock.now(conn),
        "processed": False,
    }
    conn.execute(inspection_reports.insert(), row)
    tasks.wake(conn, TASK, node.uuid)
