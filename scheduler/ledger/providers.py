"""Resource providers, their inventories and their traits. A host is a root; each device is its child."""

import dataclasses
import uuid
from collections.abc import Mapping, Set
from dataclasses import dataclass

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict, upsert
from rackwright_common.errors import NotFound
from scheduler.ledger import stamps
from scheduler.tables import inventories, provider_aggregates, provider_traits, providers


@dataclass(frozen=True)
class Inventory:
    total: int
    max_unit: int
    reserved: int = 0
    allocation_ratio: float = 1.0
    used: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def of(cls, row: Row) -> "Inventory":
        return cls(row.total, row.max_unit, row.reserved, row.allocation_ratio, row.used)

    @property
    def capacity(self) -> int:
        return max(0, int((self.total - self.reserved) * self.allocation_ratio))

    @property
    def free(self) -> int:
        return max(0, self.capacity - self.used)

    @property
    def largest_claim(self) -> int:
        return min(self.free, self.max_unit)


def create(
    conn: sa.Connection, name: str, *, parent_uuid: str | None = None, given_uuid: str | None = None
) -> str:
    stamps.lock(conn)
    new = given_uuid or str(uuid.uuid4())
    root = get(conn, parent_uuid).root_uuid if parent_uuid else new
    row = {"uuid": new, "name": name, "generation": 0, "parent_uuid": parent_uuid, "root_uuid": root}
    with or_conflict(f"A resource provider named {name} already exists.", code="duplicate_name"):
        conn.execute(providers.insert(), row)
    (stamps.mark_revised if parent_uuid else stamps.mark_new)(conn, root)
    return new


def remove_root(conn: sa.Connection, provider_uuid: str) -> None:
    """Of a provider that has no children. One that is in use shrinks to nothing but stays."""
    set_inventories(conn, provider_uuid, {})
    if not inventories_of(conn, provider_uuid):
        for table in (provider_traits, provider_aggregates):
            conn.execute(table.delete().filter_by(provider_uuid=provider_uuid))
        conn.execute(providers.delete().filter_by(uuid=provider_uuid))


def find(conn: sa.Connection, provider_uuid: str) -> Row | None:
    return conn.execute(sa.select(providers).where(providers.c.uuid == provider_uuid)).first()


def get(conn: sa.Connection, provider_uuid: str) -> Row:
    if row := find(conn, provider_uuid):
        return row
    raise NotFound(f"No resource provider with uuid {provider_uuid} found.")


def listing(conn: sa.Connection, *, name: str | None = None, in_tree: str | None = None) -> list[Row]:
    query = sa.select(providers).order_by(providers.c.id)
    if name is not None:
        query = query.where(providers.c.name == name)
    if in_tree is not None:
        member = providers.alias()
        query = query.where(
            providers.c.root_uuid.in_(sa.select(member.c.root_uuid).where(member.c.uuid == in_tree))
        )
    return list(conn.execute(query))


def inventories_of(conn: sa.Connection, provider_uuid: str) -> dict[str, Inventory]:
    rows = conn.execute(sa.select(inventories).where(inventories.c.provider_uuid == provider_uuid))
    return {row.resource_class: Inventory.of(row) for row in rows}


def traits_of(conn: sa.Connection, provider_uuid: str) -> set[str]:
    mine = provider_traits.c.provider_uuid == provider_uuid
    return set(conn.scalars(sa.select(provider_traits.c.trait).where(mine)))


def set_inventories(conn: sa.Connection, provider_uuid: str, wanted: Mapping[str, Inventory]) -> bool:
    """Write only what differs, and say whether anything did. A class in use shrinks to nothing but stays."""
    stamps.lock(conn)
    present = inventories_of(conn, provider_uuid)
    wanted = {name: Inventory(0, 0) for name, held in present.items() if held.used} | dict(wanted)
    if wanted == present:
        return False
    mine = inventories.c.provider_uuid == provider_uuid
    conn.execute(inventories.delete().where(mine, inventories.c.resource_class.not_in(list(wanted))))
    for name, inventory in wanted.items():
        if inventory != present.get(name):
            terms = {key: value for key, value in dataclasses.asdict(inventory).items() if key != "used"}
            key = {"provider_uuid": provider_uuid, "resource_class": name}
            upsert(conn, inventories, key | terms | {"used": 0}, terms)
    _revised(conn, provider_uuid)
    return True


def set_traits(conn: sa.Connection, provider_uuid: str, traits: Set[str]) -> None:
    stamps.lock(conn)
    if traits != traits_of(conn, provider_uuid):
        conn.execute(provider_traits.delete().where(provider_traits.c.provider_uuid == provider_uuid))
        if traits:
            conn.execute(
                provider_traits.insert(), [{"provider_uuid": provider_uuid, "trait": t} for t in traits]
            )
        _revised(conn, provider_uuid)


def raise_generation(conn: sa.Connection, provider_uuids: Set[str]) -> None:
    which = providers.c.uuid.in_(sorted(provider_uuids))
    conn.execute(providers.update().where(which).values(generation=providers.c.generation + 1))


def _revised(conn: sa.Connection, provider_uuid: str) -> None:
    raise_generation(conn, {provider_uuid})
    stamps.mark_revised(conn, get(conn, provider_uuid).root_uuid)
