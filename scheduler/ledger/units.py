"""Providers that each stand for one unit of a device. A host's are written together, under the lock."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from rackwright_common.reconciler import tasks
from scheduler.ledger import names, providers, stamps
from scheduler.ledger.inventories import Inventory
from scheduler.positions import Position
from scheduler.tables import inventories, provider_traits
from scheduler.tables import providers as provider_table

SPENT = "ledger.spent_units"  # The task of the keeper that cleans them.
_UPDATE = provider_table.update().where(provider_table.c.uuid == sa.bindparam("provider"))
_RESERVE = inventories.update().where(inventories.c.provider_uuid == sa.bindparam("provider"))


def create(conn: sa.Connection, host_uuid: str, units: Mapping[str, tuple[str, Collection[str]]]) -> None:
    """Each uuid has a class and traits. It is reserved, and its name is its uuid."""
    stamps.mark_revised(conn, host_uuid)
    names.CLASSES.add_missing(conn, {resource_class for resource_class, _ in units.values()})
    names.TRAITS.add_missing(conn, {trait for _, traits in units.values() for trait in traits})
    place = {"parent_uuid": host_uuid, "root_uuid": host_uuid, "keeper": providers.Keeper.DEVICE}
    conn.execute(provider_table.insert(), [{"uuid": u, "name": u, "generation": 0, **place} for u in units])
    terms = Inventory(1, 1, reserved=1)._asdict() | {"used": 0, "edited": False}
    offers = [{"provider_uuid": uuid, "resource_class": name, **terms} for uuid, (name, _) in units.items()]
    conn.execute(inventories.insert(), offers)
    held = [
        {"provider_uuid": uuid, "trait": trait, "reported": True}
        for uuid, (_, traits) in units.items()
        for trait in traits
    ]
    if held:
        conn.execute(provider_traits.insert(), held)


def describe(conn: sa.Connection, host_uuid: str, units: Mapping[str, tuple[str, Position | None]]) -> None:
    """Each uuid has a name and a position."""
    if units:
        stamps.mark_revised(conn, host_uuid)
        rows = [
            {"provider": uuid, "name": name, "position": position.encoded() if position else None}
            for uuid, (name, position) in units.items()
        ]
        conn.execute(_UPDATE, rows)


def reserve(conn: sa.Connection, host_uuid: str, units: Mapping[str, bool]) -> None:
    """Each uuid says whether it is reserved from now on."""
    if units:
        stamps.mark_revised(conn, host_uuid)
        conn.execute(_RESERVE, [{"provider": uuid, "reserved": int(each)} for uuid, each in units.items()])
        providers.raise_generation(conn, units)


def set_spent(conn: sa.Connection, units: Mapping[str, bool | None]) -> None:
    """False has a unit reserved as soon as it is released, and None ends that."""
    if units:
        conn.execute(_UPDATE, [{"provider": uuid, "spent": each} for uuid, each in units.items()])


def note_release(conn: sa.Connection, provider_uuids: Collection[str]) -> None:
    """Whoever held them, those that must be cleaned are not free for a moment."""
    query = sa.select(provider_table).where(
        provider_table.c.uuid.in_(provider_uuids), ~provider_table.c.spent
    )
    for unit in conn.execute(query).all() if provider_uuids else ():
        set_spent(conn, {unit.uuid: True})
        reserve(conn, unit.root_uuid, {unit.uuid: True})
        tasks.wake(conn, SPENT)
