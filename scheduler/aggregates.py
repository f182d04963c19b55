"""Aggregates: named sets of hosts with metadata. One that has a zone puts its hosts in that zone."""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Conflict, Invalid, NotFound, did_you_mean
from rackwright_common.http.models import is_row_id
from scheduler import hosts, memberships
from scheduler.ledger import providers, stamps
from scheduler.snapshot.catalog import ZONE_KEY
from scheduler.tables import aggregates, provider_aggregates
from scheduler.tables import providers as provider_table

MAX_KEYS = 256
_MEMBERS = (
    sa.select(provider_table.c.name, provider_aggregates.c.aggregate_uuid)
    .join(provider_aggregates)
    .where(provider_table.c.parent_uuid.is_(None))
    .order_by(provider_table.c.name)
)


def get(conn: sa.Connection, ident: str) -> Row:
    """By number or uuid."""
    is_number = is_row_id(ident)
    which = aggregates.c.id == int(ident) if is_number else aggregates.c.uuid == ident
    if row := conn.execute(sa.select(aggregates).where(which)).first():
        return row
    raise NotFound(f"Aggregate {ident} could not be found.")


def listing(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(aggregates).order_by(aggregates.c.id)))


def named(conn: sa.Connection, names: Sequence[str]) -> list[Row]:
    known = {row.name: row for row in listing(conn)} if names else {}
    for name in names:
        if name not in known:
            raise NotFound(f"There is no aggregate {name}.{did_you_mean(name, known)}")
    return [known[name] for name in dict.fromkeys(names)]


def members(conn: sa.Connection, aggregate: Row | None = None) -> dict[str, list[str]]:
    """The names of the root providers in one aggregate or in all, by the aggregate's uuid."""
    query = _MEMBERS.where(provider_aggregates.c.aggregate_uuid == aggregate.uuid) if aggregate else _MEMBERS
    found = defaultdict(list)
    for name, aggregate_uuid in conn.execute(query):
        found[aggregate_uuid].append(name)
    return found


def zone_names(conn: sa.Connection, default_zone: str) -> set[str]:
    return {default_zone, *conn.scalars(sa.select(aggregates.c.zone).where(aggregates.c.zone.is_not(None)))}


def create(conn: sa.Connection, conf: cfg.ConfigOpts, name: str, zone: str | None) -> Row:
    stamps.mark_catalog(conn)
    new = str(uuid.uuid4())
    row = {"uuid": new, "name": name, "zone": _checked_zone(conf, zone), "properties": dict[str, str]()}
    with or_conflict(f"An aggregate named {name} already exists."):
        conn.execute(aggregates.insert(), {**row, "created_at": clock.now(conn)})
    aggregate = get(conn, new)
    _record(conn, aggregate, "created", f"Created as zone {zone}." if zone else "Created.")
    return aggregate


def update(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    ident: str,
    metadata: Mapping[str, str | None],
    name: str | None = None,
) -> Row:
    """A value of None removes its key."""
    stamps.mark_catalog(conn)
    aggregate = get(conn, ident)
    merged = {key: value for key, value in {**aggregate.properties, **metadata}.items() if value is not None}
    merged.pop(ZONE_KEY, None)
    if len(merged) > max(MAX_KEYS, len(aggregate.properties)):
        raise Invalid(f"metadata: an aggregate may have at most {MAX_KEYS} keys.")
    changes = {
        "name": name or aggregate.name,
        "zone": _checked_zone(conf, metadata[ZONE_KEY]) if ZONE_KEY in metadata else aggregate.zone,
        "properties": merged,
        "updated_at": clock.now(conn),
    }
    with (
        memberships.changing(conn, conf, memberships.members_of(aggregate.uuid)),
        or_conflict(f"An aggregate named {name} already exists."),
    ):
        conn.execute(aggregates.update().where(aggregates.c.id == aggregate.id).values(changes))
    _record(
        conn,
        aggregate,
        "changed",
        f"Changed {', '.join([*metadata, *(['name'] if name else [])]) or 'nothing'}.",
    )
    return get(conn, ident)


def delete(conn: sa.Connection, ident: str) -> None:
    stamps.mark_catalog(conn)
    aggregate = get(conn, ident)
    if held := members(conn, aggregate)[aggregate.uuid]:
        raise Invalid(
            f"The aggregate {aggregate.name} still has hosts, such as {held[0]}. Remove them first."
        )
    conn.execute(aggregates.delete().where(aggregates.c.id == aggregate.id))
    _record(conn, aggregate, "deleted", "Deleted.")


def add_host(conn: sa.Connection, conf: cfg.ConfigOpts, ident: str, host_name: str) -> Row:
    stamps.lock(conn)
    aggregate, root = get(conn, ident), _root(conn, host_name)
    if aggregate.uuid in (held := memberships.of(conn, root.uuid)):
        raise Conflict(f"The aggregate {aggregate.name} already has the host {root.name}.", code="duplicate")
    _set(
        conn,
        conf,
        root,
        held | {aggregate.uuid},
        "aggregate_joined",
        f"Added to the aggregate {aggregate.name}.",
    )
    return aggregate


def remove_host(conn: sa.Connection, conf: cfg.ConfigOpts, ident: str, host_name: str) -> Row:
    stamps.lock(conn)
    aggregate, root = get(conn, ident), _root(conn, host_name)
    if aggregate.uuid not in (held := memberships.of(conn, root.uuid)):
        raise NotFound(f"The aggregate {aggregate.name} does not have the host {root.name}.")
    _set(
        conn,
        conf,
        root,
        held - {aggregate.uuid},
        "aggregate_left",
        f"Removed from the aggregate {aggregate.name}.",
    )
    return aggregate


def _root(conn: sa.Connection, name: str) -> Row:
    """A host, or a root provider that has no agent."""
    root = providers.find_root_named(conn, name) or providers.get(conn, hosts.get(conn, name).uuid)
    if root.keeper == providers.Keeper.NODE:
        raise Conflict(
            f"{name} is a free node. It leaves the ledger when it is taken, and would leave the aggregate "
            "too."
        )
    return root


def _set(
    conn: sa.Connection, conf: cfg.ConfigOpts, root: Row, wanted: set[str], action: str, message: str
) -> None:
    memberships.replace(conn, conf, root, wanted)
    providers.raise_generation(conn, [root.uuid])
    events.record(conn, events.Subject(root.keeper or "provider", root.uuid, root.name), action, message)


def _checked_zone(conf: cfg.ConfigOpts, zone: str | None) -> str | None:
    if zone is not None and (":" in zone or not zone.strip()):
        raise Invalid(
            f"{ZONE_KEY}: a zone's name must not be blank or hold ':', which separates it from a host."
        )
    if zone == conf.internal_service_availability_zone:
        raise Invalid(f"{ZONE_KEY}: {zone} is the internal_service_availability_zone, which has no hosts.")
    return zone


def _record(conn: sa.Connection, aggregate: Row, action: str, message: str) -> None:
    events.record(conn, events.Subject("aggregate", aggregate.uuid, aggregate.name), action, message)
