"""Claiming what the scheduler chose, and releasing it. The snapshot proposes; this has the last word."""

import sqlalchemy as sa

from scheduler.decisions import Choice
from scheduler.ledger import consumers, groups, stamps
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.entries import Entries
from scheduler.ledger.inventories import Inventory
from scheduler.tables import consumers as consumer_table
from scheduler.tables import inventories, providers


def claim(conn: sa.Connection, consumer: Consumer, choice: Choice) -> bool:
    """Take all of the choice, or return False with nothing written because something has changed since."""
    stamps.lock(conn)
    if any(stamps.revision(conn, root) != revision for root, revision in choice.revisions.items()):
        return False
    if consumer.group_uuid and not groups.admits(conn, consumer.group_uuid, choice.host_uuid):
        return False
    offers = sa.select(inventories).join(providers).where(providers.c.uuid.in_(list(choice.allocations)))
    for row in conn.execute(offers).all():
        amount = choice.allocations[row.provider_uuid].get(row.resource_class)
        if amount and row.used + amount > Inventory.of(row).capacity:
            return False
    entries = Entries()
    entries.add(consumer._replace(host_uuid=choice.host_uuid), choice.allocations, choice.revisions)
    entries.write(conn)
    return True


def release(conn: sa.Connection, consumer_uuid: str) -> None:
    stamps.lock(conn)
    if consumer := consumers.find(conn, consumer_uuid):
        entries = Entries()
        entries.remove(consumer, consumers.held_by(conn, consumer_uuid))
        entries.write(conn)


def end_build(conn: sa.Connection, consumer_uuid: str, host_uuid: str) -> None:
    """It no longer counts among its host's I/O operations."""
    stamps.lock(conn)
    building = consumer_table.update().filter_by(uuid=consumer_uuid, building=True)
    if conn.execute(building.values(building=False)).rowcount:
        stamps.mark_usage(conn, {host_uuid: (0, -1)})
