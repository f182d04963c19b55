"""Setting allocations that a caller has chosen itself, for many consumers at once: all or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from scheduler.ledger import claims, consumers, groups, inventories, names, stamps
from scheduler.ledger.consumers import Consumer
from scheduler.ledger.entries import Amounts, Entries
from scheduler.ledger.inventories import Inventory
from scheduler.tables import inventories as inventory_table
from scheduler.tables import provider_traits
from scheduler.tables import providers as provider_table
from scheduler.vocabulary import SHARES

ANY_GENERATION = object()
_NO_ROOM = "Unable to allocate inventory: "
_OFFERS = (
    sa.select(provider_table.c.uuid, provider_table.c.name, provider_table.c.root_uuid, inventory_table)
    .outerjoin(inventory_table)
    .where(provider_table.c.uuid.in_(sa.bindparam("providers", expanding=True)))
)


@dataclass(frozen=True)
class Setting:
    """All that one consumer is to hold. Nothing removes it."""

    consumer: Consumer
    amounts: Amounts
    seen_generation: object = ANY_GENERATION  # None if the caller believes that it is new.


def replace(conn: sa.Connection, settings: Sequence[Setting]) -> None:
    stamps.lock(conn)
    before = [_current(conn, setting) for setting in settings]
    rows = conn.execute(
        _OFFERS, {"providers": list({uuid for each in settings for uuid in each.amounts})}
    ).all()
    root_of = {row.uuid: row.root_uuid for row in rows}
    offers = {(row.uuid, row.resource_class): row for row in rows}
    entries = Entries()
    for setting, old in zip(settings, before, strict=True):
        if old:
            entries.remove(old, consumers.held_by(conn, old.uuid), raise_generations=not setting.amounts)
        if setting.amounts:
            _check_names(conn, setting, root_of)
            _check_units(setting.amounts, offers)
            roots = [root_of[uuid] for uuid in setting.amounts]
            new = _successor(setting.consumer, old, _host(conn, setting.amounts, root_of, old))
            entries.add(new, setting.amounts, roots)
    # A provider that is already overcommitted may still be relieved.
    for key, growth in entries.growth.items():
        if growth > 0 and (row := offers[key]).used + growth > Inventory.of(row).capacity:
            raise Conflict(
                f"{_NO_ROOM}{row.name} has {row.used} of {Inventory.of(row).capacity} {key[1]} in use, and "
                f"{growth} more were asked for. The requested amount would exceed the capacity."
            )
    entries.write(conn)
    groups.require_intact(conn, (old.group_uuid for old in before if old))
    name_of = {row.uuid: row.name for row in rows}
    for setting, old in zip(settings, before, strict=True):
        if old or setting.amounts:
            _record(conn, setting, name_of)


def release(conn: sa.Connection, consumer_uuid: str) -> None:
    stamps.lock(conn)
    if (consumer := consumers.find(conn, consumer_uuid)) is None:
        raise NotFound(f"No allocations for consumer '{consumer_uuid[:80]}'.")
    consumers.refuse_if_server(consumer)
    claims.release(conn, consumer.uuid)
    _record(conn, Setting(consumer, {}), {})


def reshape(
    conn: sa.Connection, shapes: Sequence[tuple[Row, Mapping[str, Inventory]]], settings: Sequence[Setting]
) -> None:
    """Give providers new inventories, and move allocations onto them. Call it under the lock."""
    for provider, wanted in shapes:
        names.CLASSES.require(conn, wanted)
        if wanted:  # Old and new classes exist side by side while the allocations move.
            inventories.replace(conn, provider, inventories.of(conn, provider.uuid) | dict(wanted))
    replace(conn, settings)
    for provider, wanted in shapes:
        inventories.replace(conn, provider, wanted)


def _current(conn: sa.Connection, setting: Setting) -> Consumer | None:
    if old := consumers.find(conn, setting.consumer.uuid):
        consumers.refuse_if_server(old)
    actual, seen = old.generation if old else None, setting.seen_generation
    if seen not in (ANY_GENERATION, actual):
        expected, given = ("null" if each is None else each for each in (actual, seen))
        raise Conflict(
            f"{setting.consumer.uuid} has a consumer generation conflict - expected {expected} but got "
            f"{given}.",
            code="concurrent_update",
        )
    return old


def _check_names(conn: sa.Connection, setting: Setting, root_of: Mapping[str, str]) -> None:
    for uuid in setting.amounts:
        if uuid not in root_of:
            raise Invalid(f"Allocation for resource provider '{uuid}' that does not exist.")
    classes = (name for held in setting.amounts.values() for name in held)
    names.CLASSES.require(
        conn, classes, f"Unable to allocate inventory for consumer {setting.consumer.uuid}: "
    )


def _check_units(amounts: Amounts, offers: Mapping[tuple[str, str], Row]) -> None:
    for uuid, held in amounts.items():
        for name, amount in held.items():
            if (row := offers.get((uuid, name))) is None:
                raise Conflict(
                    f"{_NO_ROOM}Inventory for '{name}' on resource provider '{uuid}' does not exist."
                )
            if not Inventory.of(row).allows(amount):
                raise Conflict(
                    f"{_NO_ROOM}{row.name} gives from {row.min_unit} to {row.max_unit} {name} at a time, "
                    f"in steps of {row.step_size}. "
                    f"The requested amount would violate inventory constraints: {amount}."
                )


def _host(conn: sa.Connection, amounts: Amounts, root_of: Mapping[str, str], old: Consumer | None) -> str:
    """The tree that it runs on, as against those that share something with that."""
    own = set(amounts)
    if len({root_of[uuid] for uuid in own}) > 1:
        sharing = sa.select(provider_traits.c.provider_uuid).filter_by(trait=SHARES)
        own = own.difference(conn.scalars(sharing.where(provider_traits.c.provider_uuid.in_(own)))) or own
    roots = {root_of[uuid] for uuid in own}
    return old.host_uuid if old and old.host_uuid in roots else min(roots)


def _successor(given: Consumer, old: Consumer | None, host_uuid: str) -> Consumer:
    if old is None:
        return given._replace(host_uuid=host_uuid)
    return given._replace(
        host_uuid=host_uuid,
        generation=old.generation + 1,
        consumer_type=given.consumer_type or old.consumer_type,
        group_uuid=old.group_uuid,
    )


def _record(conn: sa.Connection, setting: Setting, name_of: Mapping[str, str]) -> None:
    parts = (
        f"{n} {name} on {name_of[uuid]}" for uuid, held in setting.amounts.items() for name, n in held.items()
    )
    action, message = (
        ("allocated", f"Holds {', '.join(parts)}.") if setting.amounts else ("released", "Released.")
    )
    events.record(conn, consumers.subject(setting.consumer.uuid), action, message, may_repeat=False)
