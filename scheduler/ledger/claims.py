"""Claiming and releasing resources. The snapshot proposes; these functions have the last word."""

import dataclasses
from dataclasses import dataclass

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from scheduler.decisions import Choice
from scheduler.ledger import providers, stamps
from scheduler.tables import allocations, consumers, inventories
from scheduler.tables import providers as provider_table

_ADD_USE = (
    inventories.update()
    .where(
        inventories.c.provider_uuid == sa.bindparam("provider"),
        inventories.c.resource_class == sa.bindparam("name"),
    )
    .values(used=inventories.c.used + sa.bindparam("amount"))
)


@dataclass(frozen=True)
class Consumer:
    uuid: str
    project_id: str | None
    user_id: str | None
    is_server: bool = False  # Then only its deletion may release it.


def claim(conn: sa.Connection, consumer: Consumer, choice: Choice) -> bool:
    """Take all of the choice, or return False with nothing written because the host has changed since."""
    stamps.lock(conn)
    if stamps.revision(conn, choice.host_uuid) != choice.revision:
        return False
    rows = conn.execute(
        sa.select(inventories).where(inventories.c.provider_uuid.in_(list(choice.allocations)))
    )
    room = {
        (row.provider_uuid, row.resource_class): providers.Inventory.of(row).largest_claim for row in rows
    }
    wanted = [
        (provider, name, amount)
        for provider, amounts in choice.allocations.items()
        for name, amount in amounts.items()
    ]
    if any(room.get((provider, name), 0) < amount for provider, name, amount in wanted):
        return False
    conn.execute(consumers.insert(), dataclasses.asdict(consumer))
    conn.execute(
        allocations.insert(),
        [
            {
                "consumer_uuid": consumer.uuid,
                "provider_uuid": provider,
                "resource_class": name,
                "used": amount,
            }
            for provider, name, amount in wanted
        ],
    )
    _add_use(conn, wanted)
    stamps.mark_usage(conn, choice.host_uuid)
    return True


def release(conn: sa.Connection, consumer_uuid: str) -> None:
    stamps.lock(conn)
    if held := held_by(conn, consumer_uuid):
        _add_use(conn, [(row.provider_uuid, row.resource_class, -row.used) for row in held])
    conn.execute(allocations.delete().where(allocations.c.consumer_uuid == consumer_uuid))
    conn.execute(consumers.delete().where(consumers.c.uuid == consumer_uuid))
    for root in {row.root_uuid for row in held}:
        stamps.mark_usage(conn, root)


def find_consumer(conn: sa.Connection, consumer_uuid: str) -> Consumer | None:
    row = conn.execute(sa.select(consumers).where(consumers.c.uuid == consumer_uuid)).first()
    return Consumer(*row) if row else None


def held_by(conn: sa.Connection, consumer_uuid: str) -> list[Row]:
    query = sa.select(allocations, provider_table.c.root_uuid, provider_table.c.generation).join(
        provider_table
    )
    return list(conn.execute(query.where(allocations.c.consumer_uuid == consumer_uuid)))


def has_servers(conn: sa.Connection, host_uuid: str) -> bool:
    query = sa.select(consumers.c.uuid).join(allocations).where(allocations.c.provider_uuid == host_uuid)
    return conn.execute(query.where(consumers.c.is_server).limit(1)).first() is not None


def _add_use(conn: sa.Connection, amounts: list[tuple[str, str, int]]) -> None:
    conn.execute(_ADD_USE, [{"provider": p, "name": name, "amount": amount} for p, name, amount in amounts])
    providers.raise_generation(conn, {provider for provider, _, _ in amounts})
