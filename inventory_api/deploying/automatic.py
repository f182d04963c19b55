"""Deploying a discovered machine on a rule's word: its BMC is verified, and then it is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from inventory_api import identity, node_secrets, nodes, provisioning
from inventory_api.deploying import first_boot, orders, requests
from inventory_api.signals import Signals
from inventory_api.states import Provision
from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, RackwrightError
from rackwright_common.runtime import Runtime

_WHY = "an inspection rule ordered a deploy."


@dataclass(frozen=True)
class Wish:
    allowed_by: Signals  # What the machine has of the rule's list.
    instance_info: Mapping[str, Any]
    config_drive: str | dict[str, Any] | None
    joining: first_boot.Terms | None


def begin(conn: sa.Connection, runtime: Runtime, node: Row, wish: Wish) -> None:
    """Call this under the ledger's lock. A refusal is left on the node, and its inspection stands."""
    try:
        if others := identity.rows(conn, identity.holdings(conn, wish.allowed_by).nodes - {node.uuid}):
            raise Conflict(f"Node {nodes.label(others[0])} has the same {wish.allowed_by}.")
        info = node.instance_info | dict(wish.instance_info)
        node = nodes.change(conn, node, **node_secrets.seal_instance_info(runtime.vault, info, node))
        order = requests.order_for(conn, runtime, node, requests.Wishes(wish.config_drive, wish.joining))
        provisioning.verify(conn, runtime.conf, node, _WHY, {"then_deploy": True})
        orders.store(conn, runtime.vault, node, order)
    except RackwrightError as error:
        _refuse(conn, node, error)


def carry_on(conn: sa.Connection, runtime: Runtime, node: Row) -> None:
    """Its BMC has answered. It is available only within this transaction, so nobody else is given it."""
    try:
        node = provisioning.move(conn, node, Provision.AVAILABLE, None, _WHY)
        requests.deploy(conn, runtime, node, requests.Wishes(as_before=True), _WHY)
    except RackwrightError as error:
        _refuse(conn, provisioning.move(conn, node, Provision.MANAGEABLE, None, "it was refused."), error)


def _refuse(conn: sa.Connection, node: Row, error: RackwrightError) -> None:
    if isinstance(error, nodes.NodeChanged):
        raise error
    reason = events.storable(f"An inspection rule's deploy was not started. {error.message}")
    nodes.change(conn, node, last_error=reason)
    events.record(conn, nodes.subject(node), "not_deployed", reason, "error")
