"""Consumers, and reading what they hold."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from scheduler.tables import allocations, consumers, providers

SERVER_TYPE, MOVE_TYPE = "INSTANCE", "MIGRATION"
_HELD = sa.select(allocations, providers.c.root_uuid, providers.c.generation).join(providers)
_HELD_BY = _HELD.where(allocations.c.consumer_uuid == sa.bindparam("consumer"))
_BY_UUID = sa.select(consumers).where(consumers.c.uuid == sa.bindparam("consumer"))


class Consumer(NamedTuple):
    uuid: str
    project_id: str | None
    user_id: str | None
    is_server: bool = False  # Then only its deletion may release it.
    generation: int = 1
    consumer_type: str | None = None
    host_uuid: str | None = None
    group_uuid: str | None = None
    building: bool = False


def subject(consumer_uuid: str) -> events.Subject:
    return events.Subject("consumer", consumer_uuid, None)


def find(conn: sa.Connection, consumer_uuid: str) -> Consumer | None:
    row = conn.execute(_BY_UUID, {"consumer": consumer_uuid}).first()
    return Consumer(*row) if row else None


def refuse_if_server(consumer: Consumer) -> None:
    if consumer.is_server:
        raise Conflict(
            f"The consumer {consumer.uuid} is a server. Delete the server to release what it holds."
        )


def held_by(conn: sa.Connection, consumer_uuid: str) -> Sequence[Row]:
    return conn.execute(_HELD_BY, {"consumer": consumer_uuid}).all()


def held_on(conn: sa.Connection, provider_uuid: str) -> Sequence[Row]:
    query = sa.select(allocations, consumers.c.generation).join(consumers)
    return conn.execute(query.where(allocations.c.provider_uuid == provider_uuid)).all()


def hosts_of(conn: sa.Connection, consumer_uuids: Collection[str]) -> dict[str, str]:
    """Of those that hold anything."""
    query = sa.select(consumers.c.uuid, consumers.c.host_uuid).where(consumers.c.uuid.in_(consumer_uuids))
    return dict(conn.execute(query).all())


def on_host(conn: sa.Connection, host_uuid: str) -> list[Consumer]:
    return [Consumer(*row) for row in conn.execute(sa.select(consumers).filter_by(host_uuid=host_uuid))]


def has_servers(conn: sa.Connection, host_uuid: str) -> bool:
    query = sa.select(consumers.c.uuid).filter_by(host_uuid=host_uuid, is_server=True)
    return conn.execute(query.limit(1)).first() is not None


def counts(conn: sa.Connection, host_uuid: str | None = None) -> dict[str, int]:
    """On one host, or on each that has any."""
    query = sa.select(consumers.c.host_uuid, sa.func.count()).group_by(consumers.c.host_uuid)
    return dict(conn.execute(query.filter_by(host_uuid=host_uuid) if host_uuid else query).all())
