"""Checking that servers, allocations, bindings and quotas tell one story."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import sqlalchemy as sa

from accel_agent import arqs
from accel_agent import tables as accelerators
from accel_agent.deployables import Stage
from compute_api import holdings, migrations, servers, stays, tables
from compute_api.quotas import Sizes
from compute_api.servers import Phase
from rackwright_common.db.columns import Row
from rackwright_common.db.database import Database
from scheduler import tables as ledger
from scheduler.ledger import stamps
from scheduler.ledger.entries import Amounts

_HOMELESS = Phase.SCHEDULING, Phase.QUEUED, Phase.DELETING, Phase.DELETED


class Problem(NamedTuple):
    subject: str
    message: str


class Findings(NamedTuple):
    checked: dict[str, int]
    problems: list[Problem]
    unreleased: list[Row]  # Stays that wait for their hosts to let go. Those are in order.


@dataclass
class _Books:
    servers: dict[str, Row]
    stays: defaultdict[str, list[Row]]  # By server.
    consumers: dict[str, Row]
    allocations: list[Row]
    inventories: list[Row]
    arqs: list[Row]
    attachments: list[Row]
    units: set[str]
    quotas: list[Row]
    moves: dict[str, str]  # The server of each open migration.
    metered: Counter[str]

    @classmethod
    def read(cls, conn: sa.Connection) -> Self:
        def rows(table: sa.Table, *terms: sa.ColumnElement[bool]) -> list[Row]:
            return list(conn.execute(sa.select(table).where(*terms)))

        own, server = defaultdict(list), tables.servers.c
        for stay in sorted(rows(tables.stays), key=lambda stay: stay.id):
            own[stay.server_uuid].append(stay)
        is_current = server.deleted_at.is_(None) | server.uuid.in_(sa.select(tables.stays.c.server_uuid))
        moves = rows(tables.migrations, tables.migrations.c.status.in_(migrations.OPEN))
        periods = rows(tables.usage_periods, tables.usage_periods.c.ended_at.is_(None))
        return cls(
            {row.uuid: row for row in rows(tables.servers, is_current)},
            own,
            {row.uuid: row for row in rows(ledger.consumers, ledger.consumers.c.is_server)},
            rows(ledger.allocations),
            rows(ledger.inventories),
            rows(accelerators.arqs, accelerators.arqs.c.state.in_(arqs.HOLDING)),
            rows(accelerators.attachments),
            set(conn.scalars(sa.select(accelerators.deployables.c.provider_uuid))),
            rows(tables.quotas),
            {row.uuid: row.server_uuid for row in moves},
            Counter(row.server_uuid for row in periods),
        )

    def name(self, server_uuid: str) -> str:
        server = self.servers.get(server_uuid)
        return f"server {server.name} ({server_uuid})" if server else f"server {server_uuid}"


def run(db: Database) -> Findings:
    """It changes nothing. It reads under the ledger's lock, so that work in progress is never half seen."""
    with db.write() as conn:
        stamps.lock(conn)
        books = _Books.read(conn)
    checks = _phases, _records, _claims, _totals, _bindings, _sharing, _quotas
    checked = {
        "servers": len(books.servers),
        "allocations": len(books.allocations),
        "bindings": len(books.arqs),
    }
    unreleased = [stay for own in books.stays.values() for stay in own if not stay.wanted]
    return Findings(checked, [problem for check in checks for problem in check(books)], unreleased)


def _phases(books: _Books) -> Iterator[Problem]:
    for uuid, server in books.servers.items():
        wanted = [stay for stay in books.stays[uuid] if stay.wanted]
        homes = [stay.host_name for stay in wanted if stays.is_home(stay)]
        is_unbuilt = server.phase == Phase.ERROR and not server.launched_at
        expected = 0 if server.phase in _HOMELESS or is_unbuilt else 2 if server.migration_uuid else 1
        if len(wanted) != expected or homes != ([server.host_name] if expected else []):
            held = ", ".join(stay.host_name for stay in wanted) or "no host"
            yield Problem(
                books.name(uuid),
                f"It is {server.phase} on {server.host_name or 'no host'}, but {held} holds it.",
            )
        if server.phase not in servers.RESTING and not server.deadline:
            yield Problem(books.name(uuid), f"It is {server.phase}, with no deadline.")


def _records(books: _Books) -> Iterator[Problem]:
    named = {server.migration_uuid: uuid for uuid, server in books.servers.items() if server.migration_uuid}
    for migration_uuid, uuid in named.items() ^ books.moves.items():
        yield Problem(
            books.name(uuid), f"It and its migration {migration_uuid} disagree on whether that has ended."
        )
    counting = {uuid for uuid, row in books.servers.items() if row.launched_at and row.phase not in _HOMELESS}
    for uuid in counting | books.metered.keys():
        if books.metered[uuid] != (uuid in counting):
            yield Problem(books.name(uuid), f"Its usage is being counted {books.metered[uuid]} times.")


def _claims(books: _Books) -> Iterator[Problem]:
    held: defaultdict[str, defaultdict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for row in books.allocations:
        held[row.consumer_uuid][row.provider_uuid][row.resource_class] = row.used
    strays = dict(books.consumers)
    for uuid, own in books.stays.items():
        for consumer, amounts in holdings.claims_for(books.servers[uuid], own):
            found = strays.pop(consumer.uuid, None)
            owner = (found.host_uuid, found.project_id) if found else None
            if held[consumer.uuid] != amounts:
                due, has = _spelled(amounts), _spelled(held[consumer.uuid])
                said = f"It should have {due} as {consumer.uuid}, but has {has}."
                yield Problem(books.name(uuid), said)
            elif owner != (consumer.host_uuid, consumer.project_id):
                yield Problem(
                    books.name(uuid), f"The ledger has {consumer.uuid} with another host or project."
                )
    for uuid in strays:
        yield Problem(f"consumer {uuid}", f"It has {_spelled(held[uuid])}, but no server accounts for that.")


def _totals(books: _Books) -> Iterator[Problem]:
    sums = Counter[tuple[str, str]]()
    for row in books.allocations:
        sums[row.provider_uuid, row.resource_class] += row.used
    for row in books.inventories:
        if (total := sums[row.provider_uuid, row.resource_class]) != row.used:
            said = (
                f"It counts {row.used} {row.resource_class} as used, but its allocations add up to {total}."
            )
            yield Problem(f"provider {row.provider_uuid}", said)


def _bindings(books: _Books) -> Iterator[Problem]:
    bound = {(arq.instance_uuid, arq.provider_uuid) for arq in books.arqs if arq.origin == arqs.Origin.SERVER}
    every = [stay for own in books.stays.values() for stay in own]
    claimed = {(stay.server_uuid, provider) for stay in every for provider in stay.allocations}
    needed = {
        (stay.server_uuid, provider) for stay in every if stay.established for provider in stay.allocations
    }
    for uuid, provider in sorted(needed - bound):
        if provider in books.units:
            yield Problem(books.name(uuid), f"It has the device {provider} allocated, but not bound.")
    for uuid, provider in sorted(bound - claimed):
        yield Problem(books.name(uuid), f"It has the device {provider} bound, but not allocated.")
    holders = {(arq.instance_uuid, arq.provider_uuid) for arq in books.arqs}
    for row in books.attachments:
        if (
            row.instance_uuid
            and row.stage != Stage.LEAVING
            and (row.instance_uuid, row.provider_uuid) not in holders
        ):
            yield Problem(
                books.name(row.instance_uuid),
                f"Its host keeps the device {row.provider_uuid} for it, unbound.",
            )


def _sharing(books: _Books) -> Iterator[Problem]:
    for provider, count in Counter(arq.provider_uuid for arq in books.arqs).items():
        if count > 1:
            yield Problem(f"provider {provider}", f"This one device is bound {count} times.")


def _quotas(books: _Books) -> Iterator[Problem]:
    held = defaultdict[str, Sizes](Sizes)
    for uuid, own in books.stays.items():
        project_id = books.servers[uuid].project_id
        held[project_id] = held[project_id].plus(holdings.charge_for(own))
    charged = {row.project_id: Sizes.in_use(row) for row in books.quotas}
    for project_id in sorted({*held, *charged}):
        for name, has, pays in zip(
            Sizes._fields, held[project_id], charged.get(project_id, Sizes()), strict=True
        ):
            if has != pays:
                yield Problem(
                    f"project {project_id}", f"Its quota counts {pays} {name}, but its servers have {has}."
                )


def _spelled(amounts: Amounts) -> str:
    parts = (
        f"{count} {name} of {provider}" for provider, held in amounts.items() for name, count in held.items()
    )
    return ", ".join(parts) or "nothing"
