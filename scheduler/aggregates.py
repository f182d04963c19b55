"""Aggregates: named sets of hosts with metadata. One that has a zone puts its hosts in that zone."""

import uuid
from collections import defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Conflict, Invalid, NotFound
from scheduler import hosts
from scheduler.ledger import claims, stamps
from scheduler.tables import aggregates, provider_aggregates
from scheduler.tables import hosts as host_table

ZONE_KEY = "availability_zone"
_MEMBERS = (
    sa.select(host_table, provider_aggregates.c.aggregate_uuid)
    .join(provider_aggregates, provider_aggregates.c.provider_uuid == host_table.c.uuid)
    .order_by(host_table.c.name)
)
_ZONED = (
    sa.select(provider_aggregates.c.provider_uuid, aggregates.c.zone, aggregates.c.name, aggregates.c.uuid)
    .join(aggregates, aggregates.c.uuid == provider_aggregates.c.aggregate_uuid)
    .where(aggregates.c.zone.is_not(None))
)


def get(conn: sa.Connection, ident: str) -> Row:
    """By number or uuid."""
    is_number = ident.isascii() and ident.isdigit() and len(ident) < 10
    which = aggregates.c.id == int(ident) if is_number else aggregates.c.uuid == ident
    if row := conn.execute(sa.select(aggregates).where(which)).first():
        return row
    raise NotFound(f"Aggregate {ident} could not be found.")


def listing(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(aggregates).order_by(aggregates.c.id)))


def members(conn: sa.Connection, aggregate: Row | None = None) -> dict[str, list[Row]]:
    """The hosts of one aggregate or of all, by the aggregate's uuid."""
    query = _MEMBERS.where(provider_aggregates.c.aggregate_uuid == aggregate.uuid) if aggregate else _MEMBERS
    found = defaultdict(list)
    for host in conn.execute(query):
        found[host.aggregate_uuid].append(host)
    return found


def zone_names(conn: sa.Connection, default_zone: str) -> set[str]:
    return {default_zone, *conn.scalars(sa.select(aggregates.c.zone).where(aggregates.c.zone.is_not(None)))}


def hosts_by_zone(conn: sa.Connection, default_zone: str) -> dict[str, list[Row]]:
    zone_of = {row.provider_uuid: row.zone for row in conn.execute(_ZONED)}
    found = defaultdict(list)
    for host in hosts.everyone(conn):
        found[zone_of.get(host.uuid, default_zone)].append(host)
    return found


def create(conn: sa.Connection, name: str, zone: str | None) -> Row:
    new = str(uuid.uuid4())
    row: dict[str, object] = {
        "uuid": new,
        "name": name,
        "zone": _checked_zone(zone),
        "properties": {},
        "created_at": clock.now(conn),
    }
    with or_conflict(f"An aggregate named {name} already exists."):
        conn.execute(aggregates.insert(), row)
    aggregate = get(conn, new)
    _record(conn, aggregate, "created", f"Created as zone {zone}." if zone else "Created.")
    return aggregate


def update(
    conn: sa.Connection,
    ident: str,
    default_zone: str,
    metadata: Mapping[str, str | None],
    name: str | None = None,
) -> Row:
    """A value of None removes its key."""
    stamps.lock(conn)
    aggregate = get(conn, ident)
    merged = {ZONE_KEY: aggregate.zone, **aggregate.properties, **metadata}
    zone = _checked_zone(merged.pop(ZONE_KEY))
    for host in members(conn, aggregate)[aggregate.uuid]:
        _check_zone_change(conn, host, aggregate, zone, default_zone)
        stamps.mark_revised(conn, host.uuid)
    changes = {
        "name": name or aggregate.name,
        "zone": zone,
        "properties": {key: value for key, value in merged.items() if value is not None},
        "updated_at": clock.now(conn),
    }
    with or_conflict(f"An aggregate named {name} already exists."):
        conn.execute(aggregates.update().where(aggregates.c.id == aggregate.id).values(changes))
    _record(
        conn,
        aggregate,
        "changed",
        f"Changed {', '.join([*metadata, *(['name'] if name else [])]) or 'nothing'}.",
    )
    return get(conn, ident)


def delete(conn: sa.Connection, ident: str) -> None:
    stamps.lock(conn)
    aggregate = get(conn, ident)
    if held := members(conn, aggregate)[aggregate.uuid]:
        raise Invalid(
            f"The aggregate {aggregate.name} still has hosts, such as {held[0].name}. Remove them first."
        )
    conn.execute(aggregates.delete().where(aggregates.c.id == aggregate.id))
    _record(conn, aggregate, "deleted", "Deleted.")


def add_host(conn: sa.Connection, ident: str, host_name: str, default_zone: str) -> Row:
    stamps.lock(conn)
    aggregate, host = get(conn, ident), hosts.get(conn, host_name)
    _check_zone_change(conn, host, aggregate, aggregate.zone, default_zone)
    with or_conflict(f"The aggregate {aggregate.name} already has the host {host.name}."):
        conn.execute(
            provider_aggregates.insert(), {"provider_uuid": host.uuid, "aggregate_uuid": aggregate.uuid}
        )
    stamps.mark_revised(conn, host.uuid)
    events.record(conn, hosts.subject(host), "aggregate_joined", f"Added to the aggregate {aggregate.name}.")
    return aggregate


def remove_host(conn: sa.Connection, ident: str, host_name: str, default_zone: str) -> Row:
    stamps.lock(conn)
    aggregate, host = get(conn, ident), hosts.get(conn, host_name)
    _check_zone_change(conn, host, aggregate, None, default_zone)
    link = (
        provider_aggregates.c.provider_uuid == host.uuid,
        provider_aggregates.c.aggregate_uuid == aggregate.uuid,
    )
    if not conn.execute(provider_aggregates.delete().where(*link)).rowcount:
        raise NotFound(f"The aggregate {aggregate.name} does not have the host {host.name}.")
    stamps.mark_revised(conn, host.uuid)
    events.record(
        conn, hosts.subject(host), "aggregate_left", f"Removed from the aggregate {aggregate.name}."
    )
    return aggregate


def _check_zone_change(
    conn: sa.Connection, host: Row, aggregate: Row, zone: str | None, default_zone: str
) -> None:
    """`zone` is what `aggregate` is about to give the host."""
    zoned = conn.execute(_ZONED.where(provider_aggregates.c.provider_uuid == host.uuid)).all()
    other = next((row for row in zoned if row.uuid != aggregate.uuid), None)
    if zone and other and other.zone != zone:
        raise Conflict(
            f"The host {host.name} cannot be in zone {zone}: "
            f"the aggregate {other.name} has it in zone {other.zone}."
        )
    before, after = zoned[0].zone if zoned else default_zone, zone or (other.zone if other else default_zone)
    if before != after and claims.has_servers(conn, host.uuid):
        raise Conflict(
            f"The host {host.name} has servers, which this would move from zone {before} to {after}."
        )


def _checked_zone(zone: str | None) -> str | None:
    if zone is not None and (":" in zone or not zone.strip()):
        raise Invalid(
            f"{ZONE_KEY}: a zone's name must not be blank or hold ':', which separates it from a host."
        )
    return zone


def _record(conn: sa.Connection, aggregate: Row, action: str, message: str) -> None:
    events.record(conn, events.Subject("aggregate", aggregate.uuid, aggregate.name), action, message)
