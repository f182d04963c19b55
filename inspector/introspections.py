"""Inspections as the Introspection API sees them.

Each is its node's latest, and is read from the node's row.
"""

from collections.abc import Collection

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import nodes, provisioning, reports
from inventory_api.states import AWAITING_CALLBACK, HAS_CALLED_BACK, Provision
from inventory_api.tables import nodes as node_table
from rackwright_common import events
from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound

STATES = ("starting", "waiting", "processing", "enrolling", "reapplying", "aborting", "finished", "error")
_STARTS_FROM = (Provision.ENROLL, Provision.MANAGEABLE, Provision.INSPECT_FAILED)


def state(node: Row) -> str:
    if not provisioning.is_inspecting(node):
        return "error" if node.inspection_error else "finished"
    if node.step in HAS_CALLED_BACK:
        if node.intent.get("reapplying"):
            return "reapplying"
        return "enrolling" if node.intent.get("discovered") else "processing"
    return "waiting" if node.step in AWAITING_CALLBACK else "starting"


def get(conn: sa.Connection, ident: str) -> Row:
    node = nodes.get(conn, ident)
    if node.inspection_started_at is None:
        raise NotFound(f"Node {nodes.label(node)} has never been inspected.")
    return node


def page(conn: sa.Connection, window: pages.Window, states: Collection[str]) -> pages.Page:
    """The latest first."""
    query = sa.select(node_table).where(node_table.c.inspection_started_at.is_not(None))
    if states:
        running = node_table.c.inspection_ended_at.is_(None) & node_table.c.step.is_not(None)
        failed = node_table.c.inspection_error.is_not(None)
        ids = [node.id for node in conn.execute(query.where(running)) if state(node) in states]
        ended = [
            ~running & test for name, test in (("error", failed), ("finished", ~failed)) if name in states
        ]
        query = query.where(sa.or_(node_table.c.id.in_(ids), *ended))
    latest_first = pages.Window(window.limit, window.marker, "inspection_started_at", descending=True)
    return pages.fetch(conn, query, latest_first, node_table.c.uuid)


def start(conn: sa.Connection, conf: cfg.ConfigOpts, node: Row, *, manage_boot: bool) -> None:
    nodes.refuse_if_busy(node)
    if node.provision_state == Provision.ACTIVE:
        provisioning.inspect_running(conn, conf, node)
    elif node.provision_state in _STARTS_FROM:
        # Whoever asks this API wants a ramdisk, whatever the Bare Metal API's verb would do.
        provisioning.inspect(conn, conf, node, manage_boot=manage_boot, with_ramdisk=True)
    else:
        raise Invalid(f"Node {nodes.label(node)} is '{node.provision_state}'. Make it manageable first.")


def reapply(conn: sa.Connection, node: Row) -> None:
    """Run the hooks and rules again on the last report. The machine is not touched."""
    nodes.refuse_if_busy(node)
    provisioning.reapply(conn, node, reports.latest(conn, node))
    events.record(conn, nodes.subject(node), "inspection", "Its last report is processed again.")
