"""Claiming what the scheduler chose, and releasing it. The snapshot proposes; this has the last word."""

from collections.abc import Iterable, Sequence, Set

import sqlalchemy as sa

from scheduler.decisions import Choice
from scheduler.ledger import consumers, groups, stamps
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.entries import Amounts, Entries
from scheduler.ledger.inventories import Inventory
from scheduler.tables import consumers as consumer_table
from scheduler.tables import inventories, providers

_PROVIDERS = sa.bindparam("providers", expanding=True, type_=providers.c.uuid.type)
_OFFERS = sa.select(inventories).where(inventories.c.provider_uuid.in_(_PROVIDERS))
_END_BUILD = (
    consumer_table.update().filter_by(uuid=sa.bindparam("consumer"), building=True).values(building=False)
)
_ROOTS = sa.select(providers.c.root_uuid).where(providers.c.uuid.in_(_PROVIDERS))


def is_open(
    conn: sa.Connection, choice: Choice, group_uuid: str | None = None, ignored: Set[str] = frozenset()
) -> bool:
    """Whether all of the choice can still be taken. It stays so until the transaction ends."""
    stamps.lock(conn)
    if any(stamps.revision(conn, root) != revision for root, revision in choice.revisions.items()):
        return False
    if group_uuid and not groups.admits(conn, group_uuid, choice.host_uuid, ignored):
        return False
    return all(
        row.used + amount <= Inventory.of(row).capacity
        for row in conn.execute(_OFFERS, {"providers": list(choice.allocations)}).all()
        if (amount := choice.allocations[row.provider_uuid].get(row.resource_class))
    )


def replace(
    conn: sa.Connection, leaving: Iterable[str], arriving: Sequence[tuple[Consumer, Amounts]]
) -> None:
    """In one step, so that what only changes hands is never free."""
    stamps.lock(conn)
    entries, generations = Entries(), {}
    for uuid in leaving:
        if consumer := consumers.find(conn, uuid):
            entries.remove(consumer, consumers.held_by(conn, uuid))
            generations[uuid] = consumer.generation
    for consumer, amounts in arriving:
        roots = conn.scalars(_ROOTS, {"providers": list(amounts)})
        entries.add(consumer._replace(generation=generations.get(consumer.uuid, 0) + 1), amounts, roots)
    entries.write(conn)


def release(conn: sa.Connection, consumer_uuid: str) -> None:
    replace(conn, [consumer_uuid], [])


def end_build(conn: sa.Connection, consumer_uuid: str, host_uuid: str) -> None:
    """It no longer counts among its host's I/O operations."""
    stamps.lock(conn)
    if conn.execute(_END_BUILD, {"consumer": consumer_uuid}).rowcount:
        stamps.mark_usage(conn, {host_uuid: (0, -1)})
