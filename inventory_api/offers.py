"""Free metal in the ledger: an available node is a provider with one of its resource class."""

import re

import sqlalchemy as sa

from inventory_api.states import Provision
from inventory_api.tables import nodes
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run
from scheduler.ledger import inventories, providers, stamps, traits
from scheduler.tables import allocations as ledger_allocations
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
    if (
        before
        and after
        and before.resource_class not in (None, after.resource_class)
        and inventories.in_use(conn, after.uuid)
    ):
        raise Conflict(
            f"resource_class: the node is claimed as {ledger_class(before.resource_class)} through the "
            "scheduler. Release that first, or it could be given out twice."
        )
    if new and after and new != old:
        if providers.find(conn, after.uuid) is None:
            providers.create(conn, after.uuid, given_uuid=after.uuid, keeper=providers.Keeper.NODE)
        inventories.report(conn, after.uuid, {new[0]: inventories.Inventory(1, 1)})
        traits.report(conn, after.uuid, new[1])
    elif old and before and not new:
        _withdraw(conn, before.uuid)


def claimed(conn: sa.Connection) -> set[str]:
    """The nodes that a consumer holds through the ledger."""
    held = (
        sa.select(provider_table.c.uuid)
        .join(ledger_allocations)
        .where(provider_table.c.keeper == providers.Keeper.NODE)
    )
    return set(conn.scalars(held))


def _withdraw(conn: sa.Connection, node_uuid: str) -> None:
    """One that is claimed shrinks to nothing but stays."""
    if provider := providers.find(conn, node_uuid):
        inventories.report(conn, node_uuid, {})
        if not inventories.in_use(conn, node_uuid):
            providers.delete(conn, provider)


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
