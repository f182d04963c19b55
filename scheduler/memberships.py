"""Which providers are in which aggregates, and the rules for the zones that follow from that."""

from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import contextmanager

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler import tasks
from scheduler import capacity, convergence
from scheduler.ledger import consumers, stamps
from scheduler.tables import aggregates, provider_aggregates, providers

Selection = sa.ColumnElement[bool]  # Of rows of the table of providers.


def of(conn: sa.Connection, provider_uuid: str) -> set[str]:
    return set(
        conn.scalars(sa.select(provider_aggregates.c.aggregate_uuid).filter_by(provider_uuid=provider_uuid))
    )


def aggregates_by_provider(conn: sa.Connection, provider_uuid: str | None = None) -> dict[str, list[Row]]:
    """Of one provider, or of all. Those that only the Placement API knows are left out."""
    query = sa.select(provider_aggregates.c.provider_uuid, provider_aggregates.c.aggregate_uuid)
    named = sa.select(aggregates)
    if provider_uuid:
        query = query.filter_by(provider_uuid=provider_uuid)
        named = named.where(
            aggregates.c.uuid.in_(query.with_only_columns(provider_aggregates.c.aggregate_uuid))
        )
    known = {row.uuid: row for row in conn.execute(named)}
    found = defaultdict[str, list[Row]](list)
    for provider, aggregate in conn.execute(query) if known else ():
        if aggregate in known:
            found[provider].append(known[aggregate])
    return found


def members_of(aggregate_uuid: str) -> Selection:
    members = provider_aggregates.alias()
    return providers.c.uuid.in_(sa.select(members.c.provider_uuid).filter_by(aggregate_uuid=aggregate_uuid))


def replace(conn: sa.Connection, conf: cfg.ConfigOpts, provider: Row, wanted: Set[str]) -> None:
    """Call it under the lock."""
    if wanted != (held := of(conn, provider.uuid)):
        with changing(conn, conf, providers.c.uuid == provider.uuid):
            mine = provider_aggregates.delete().filter_by(provider_uuid=provider.uuid)
            if gone := held - wanted:
                conn.execute(mine.where(provider_aggregates.c.aggregate_uuid.in_(gone)))
            if rows := [{"provider_uuid": provider.uuid, "aggregate_uuid": uuid} for uuid in wanted - held]:
                conn.execute(provider_aggregates.insert(), rows)


def zones(conn: sa.Connection, which: Selection | None = None) -> dict[str, dict[str, str]]:
    """For each root that is in any: its zones, each with an aggregate that puts it there."""
    query = (
        sa.select(providers.c.uuid, aggregates.c.zone, aggregates.c.name)
        .select_from(providers.join(provider_aggregates))
        .join(aggregates, aggregates.c.uuid == provider_aggregates.c.aggregate_uuid)
        .where(aggregates.c.zone.is_not(None), providers.c.parent_uuid.is_(None))
    )
    found: dict[str, dict[str, str]] = {}
    for uuid, zone, name in conn.execute(query if which is None else query.where(which)):
        found.setdefault(uuid, {})[zone] = name
    return found


@contextmanager
def changing(conn: sa.Connection, conf: cfg.ConfigOpts, which: Selection) -> Iterator[None]:
    """Around any change of these providers' aggregates, or of those aggregates' metadata."""
    before = zones(conn, which)
    yield
    after, affected = zones(conn, which), conn.execute(sa.select(providers).where(which)).all()
    for provider in affected:
        _check(conn, conf, provider, before.get(provider.uuid, {}), after.get(provider.uuid, {}))
    stamps.mark_all_revised(conn, {provider.root_uuid for provider in affected})
    capacity.follow_aggregates(conn, conf, affected)
    tasks.wake(conn, convergence.NEWCOMERS)


def _check(
    conn: sa.Connection, conf: cfg.ConfigOpts, root: Row, before: dict[str, str], after: dict[str, str]
) -> None:
    if len(after) > 1 and (new := after.keys() - before.keys()) and not conf.allow_multiple_zones:
        other = min(after.keys() - {min(new)})
        raise Conflict(
            f"The host {root.name} cannot be in zone {min(new)}: "
            f"the aggregate {after[other]} has it in zone {other}. "
            "The option allow_multiple_zones would permit both."
        )
    old, now = (set(each) or {conf.default_availability_zone} for each in (before, after))
    if old - now and consumers.has_servers(conn, root.uuid):
        raise Conflict(
            f"The host {root.name} has servers, which this would move from zone {min(old - now)} "
            f"to {min(now - old or now)}."
        )
