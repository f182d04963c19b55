"""Accepting that a node's machine is now other hardware. Its name, uuid, BMC settings and history stay."""

import sqlalchemy as sa
from oslo_config import cfg

from inventory_api import enrolment, identity, nodes, provisioning, reports
from inventory_api.deploying import orders
from inventory_api.signals import Signals
from inventory_api.states import AWAITING_CALLBACK, Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid


def accept(conn: sa.Connection, conf: cfg.ConfigOpts, node: Row, macs: list[str], *, inspect: bool) -> None:
    """Forget the old hardware. The node is then known by its BMC and `macs` until it is inspected."""
    told = Signals.of(macs=macs)
    for other in identity.rows(conn, identity.holdings(conn, told).nodes - {node.uuid}):
        raise Conflict(
            f"Node {nodes.label(other)} has that MAC. If it is the new board, use --with "
            f"{nodes.label(other)}."
        )
    node = _forget(conn, node)
    identity.remember(conn, node.uuid, "replacement", told)
    if inspect and node.provision_state == Provision.ACTIVE:
        provisioning.inspect_running(conn, conf, node)
    elif inspect:
        provisioning.inspect(conn, conf, node)


def accept_discovered(conn: sa.Connection, node: Row, new: Row) -> None:
    """The new board was discovered as a node of its own. That node goes, and its report is this one's."""
    if new.uuid == node.uuid or new.provision_state not in (Provision.ENROLL, Provision.MANAGEABLE):
        raise Invalid(f"Node {nodes.label(new)} must be another node, in the state enroll or manageable.")
    reports.latest(conn, new)
    node, signals = _forget(conn, node), identity.remembered(conn, new.uuid, "machine")
    reports.hand_over(conn, new, node)
    enrolment.delete(conn, new)
    identity.remember(conn, node.uuid, "machine", signals)
    provisioning.reapply(conn, node, reports.latest(conn, node))


def _forget(conn: sa.Connection, node: Row) -> Row:
    if node.step not in AWAITING_CALLBACK:
        nodes.refuse_if_busy(node)
    else:
        provisioning.fail(conn, node, "The inspection was given up for a replacement.")
        node = nodes.get(conn, node.uuid)
    old = identity.remembered(conn, node.uuid, "machine")
    for source in ("machine", "bmc"):
        identity.remember(conn, node.uuid, source, Signals())
    events.record(
        conn, nodes.subject(node), "replaced", f"Its hardware was replaced. The old had: {old}.", "warning"
    )
    if node.installed and node.provision_state != Provision.ACTIVE:  # The disks may be others now.
        orders.forget(conn, node)
        node = nodes.change(conn, node, installed=False)
    if node.provision_state in (Provision.AVAILABLE, Provision.INSPECT_FAILED):
        return provisioning.move(
            conn,
            node,
            Provision.MANAGEABLE,
            None,
            "its hardware was replaced.",
            replacing=True,
            last_error=None,
        )
    return nodes.change(conn, node, replacing=True)
