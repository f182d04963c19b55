"""Free metal in the ledger: an available node is a provider with one of its resource class."""

import re

import sqlalchemy as sa

from inventory_api.states import Provision
from inventory_api.tables import nodes
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run
from scheduler.ledger import providers, stamps
from scheduler.tables import providers as provider_table


def ledger_class(resource_class: str) -> str:
    """As Nova spells it, so that flavors written for Ironic match."""
    return "CUSTOM_" + re.sub(r"[^0-9A-Za-z]+", "_", resource_class).upper()


def is_free(node: Row) -> bool:
    return node.provision_state == Provision.AVAILABLE and not (
        node.maintenance or node.retired or node.instance_uuid
    )


def follow(conn: sa.Connection, before: Row | None, after: Row | None) -> None:
    """Make the ledger agree with a change of the node, in the same transaction."""
    old, new = _offer(before), _offer(after)
    if new and after and new != old:
        if providers.find(conn, after.uuid) is None:
            providers.create(conn, after.uuid, given_uuid=after.uuid)
        providers.set_inventories(conn, after.uuid, {new[0]: providers.Inventory(1, 1)})
        providers.set_traits(conn, after.uuid, new[1])
    elif old and before and not new:
        providers.remove_root(conn, before.uuid)


def _offer(node: Row | None) -> tuple[str, set[str]] | None:
    if node is None or not (node.resource_class and is_free(node)):
        return None
    return ledger_class(node.resource_class), set(node.traits)


def _offer_missing(run: Run) -> Outcome:
    """For nodes that were available before the ledger listed nodes."""
    unlisted = nodes.c.uuid.not_in(sa.select(provider_table.c.uuid))
    with run.write() as conn:
        stamps.lock(conn)
        for node in conn.execute(
            sa.select(nodes).filter_by(provision_state=Provision.AVAILABLE).where(unlisted)
        ).all():
            follow(conn, None, node)
    return Done()


RECONCILER = Reconciler("inventory.offers", _offer_missing, at_start=True)
