"""Reading trees from the database, in a fixed number of queries."""

import functools
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from scheduler import positions
from scheduler.ledger import names
from scheduler.ledger.inventories import Inventory
from scheduler.snapshot.catalog import ZONE_KEY, Aggregate, Catalog
from scheduler.snapshot.trees import Agent, Layout, Slot, Tree
from scheduler.tables import aggregates, hosts, inventories, provider_aggregates, provider_traits, providers

T = TypeVar("T")
AT_ONCE = 500
_UUIDS_AT_ONCE = 2000
_UUIDS: sa.BindParameter[Any] = sa.bindparam("uuids", expanding=True)
# None of these is a join, for which PostgreSQL would read a whole table again for each batch.
_PROVIDERS = sa.select(
    providers.c.root_uuid, providers.c.uuid, providers.c.parent_uuid, providers.c.name, providers.c.position
)
_PROVIDERS = _PROVIDERS.where(providers.c.root_uuid.in_(_UUIDS)).order_by(providers.c.id)
_USAGE = sa.select(inventories.c.provider_uuid, inventories.c.resource_class, inventories.c.used)
_USAGE = _USAGE.where(inventories.c.provider_uuid.in_(_UUIDS))
_INVENTORIES = _USAGE.add_columns(*(inventories.c[name] for name in Inventory._fields))
_TRAITS = sa.select(provider_traits.c.provider_uuid, provider_traits.c.trait)
_TRAITS = _TRAITS.where(provider_traits.c.provider_uuid.in_(_UUIDS))
_AGGREGATES = sa.select(provider_aggregates).where(provider_aggregates.c.provider_uuid.in_(_UUIDS))
_HOSTS = sa.select(hosts).where(hosts.c.uuid.in_(_UUIDS))


def catalog(conn: sa.Connection) -> Catalog:
    named = {
        row.uuid: Aggregate(row.uuid, row.name, row.properties | ({ZONE_KEY: row.zone} if row.zone else {}))
        for row in conn.execute(sa.select(aggregates))
    }
    return Catalog(named, frozenset(names.CLASSES.customs(conn)), frozenset(names.TRAITS.customs(conn)))


def usage(conn: sa.Connection, provider_uuids: Sequence[str]) -> dict[tuple[str, str], int]:
    """By provider and class."""
    return {(uuid, name): used for uuid, name, used in _rows(conn, _USAGE, provider_uuids)}


def trees(conn: sa.Connection, roots: Sequence[str]) -> Iterator[Tree]:
    """Of those that are still roots. One that changes meanwhile gets a new stamp, and is read again."""
    members, offers = defaultdict(list), defaultdict(list)
    for root, uuid, parent, name, position in _rows(conn, _PROVIDERS, roots):
        members[root].append((uuid, parent, name, positions.decoded(position) if position else None))
    everyone = [uuid for family in members.values() for uuid, *_ in family]
    for uuid, name, used, *terms in _rows(conn, _INVENTORIES, everyone):
        offers[uuid].append((sys.intern(name), used, _shared(Inventory._make(terms))))
    traits, memberships = (_sets(_rows(conn, query, everyone)) for query in (_TRAITS, _AGGREGATES))
    agents = {row.uuid: _agent(row) for row in _rows(conn, _HOSTS, roots)}
    for root in filter(members.__contains__, roots):
        family = sorted(members[root], key=lambda member: member[0] != root)
        number_of = {uuid: number for number, (uuid, *_) in enumerate(family)}
        held = [
            (number, *offer) for uuid, number in number_of.items() for offer in sorted(offers.get(uuid, ()))
        ]
        places = tuple([position for *_, position in family])
        layout = Layout(
            tuple([number_of.get(parent) for _, parent, *_ in family]),
            tuple([traits.get(uuid, frozenset()) for uuid in number_of]),
            tuple([memberships.get(uuid, frozenset()) for uuid in number_of]),
            tuple([_slot(number, name, inventory) for number, name, _, inventory in held]),
            places if any(places) else (),
        )
        amounts = tuple([inventory for *_, inventory in held]), [used for _, _, used, _ in held]
        yield Tree(family[0][2], tuple(number_of), layout, *amounts, agent=agents.get(root))


def _rows(conn: sa.Connection, query: sa.Executable, uuids: Sequence[str]) -> Iterator[Row]:
    for start in range(0, len(uuids), _UUIDS_AT_ONCE):
        yield from conn.execute(query, {"uuids": uuids[start : start + _UUIDS_AT_ONCE]}).all()


@functools.lru_cache(4096)
def _shared(value: T) -> T:
    """An equal value that is already in memory, if there is one."""
    return value


@functools.lru_cache(4096)
def _slot(provider: int, name: str, inventory: Inventory) -> Slot:
    return Slot(
        provider, name, inventory.min_unit, inventory.step_size, inventory.max_unit < inventory.capacity
    )


def _sets(pairs: Iterable[Row]) -> Mapping[str, frozenset[str]]:
    found = defaultdict(list)
    for uuid, label in pairs:
        found[uuid].append(label)
    return {uuid: _shared(frozenset(labels)) for uuid, labels in found.items()}


def _agent(host: Row) -> Agent:
    failed_at = host.failed_at.timestamp() if host.failed_at else 0.0
    up, capabilities = host.up and not host.forced_down, _shared(host.capabilities or "{}")
    return Agent(host.enabled, up, host.address, capabilities, host.failed_builds, failed_at, host.converged)
