"""Stays: a server on a host, and what that host has been told to do with it.

A server has one stay that is its home, another while it moves, and any that hosts have yet to let go of.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from compute_api.goals import Goal
from compute_api.tables import servers, stays
from rackwright_common.db.columns import Row
from scheduler import hosts


class Progress(StrEnum):
    """Of the last order."""

    ORDERED = "ordered"
    BEGUN = "begun"
    ANSWERED = "answered"


_IN_ORDER = sa.select(stays).order_by(stays.c.id)
_OF_SERVER = _IN_ORDER.where(stays.c.server_uuid == sa.bindparam("server"))
_BY_UUID = sa.select(stays).where(stays.c.uuid == sa.bindparam("stay"))
_UPDATE = stays.update().where(stays.c.uuid == sa.bindparam("stay"))
_SHOWN = "name", "project_id", "user_id", "properties", "image_id", "key_name", "expires_at"
_ON_HOST = (
    _IN_ORDER.add_columns(*(servers.c[name] for name in _SHOWN))
    .join(servers)
    .where(stays.c.host_uuid == sa.bindparam("host"))
)
_COVERED = (
    sa.select(
        *(stays.c[name] for name in ("uuid", "server_uuid", "wanted", "progress", "goal")),
        servers.c.addresses,
    )
    .join(servers)
    .where(stays.c.host_uuid == sa.bindparam("host"), stays.c.version <= sa.bindparam("version"))
    .order_by(stays.c.id)
)


def is_home(stay: Row) -> bool:
    return bool(stay.consumer_uuid == stay.server_uuid)


def why_unable(conn: sa.Connection, stay: Row, *, is_guest: bool) -> str | None:
    """Why its host can carry out no order."""
    if not hosts.is_up(hosts.get(conn, stay.host_uuid)):
        return "its host is down. An admin can evacuate it."
    if is_guest and not hosts.runs_guests(conn, stay.host_uuid):
        return "its host cannot reach libvirt."
    return None


def find(conn: sa.Connection, stay_uuid: str) -> Row | None:
    return conn.execute(_BY_UUID, {"stay": stay_uuid}).first()


def get(conn: sa.Connection, stay_uuid: str) -> Row:
    return conn.execute(_BY_UUID, {"stay": stay_uuid}).one()


def of(conn: sa.Connection, server_uuid: str) -> list[Row]:
    return list(conn.execute(_OF_SERVER, {"server": server_uuid}))


def home_of(conn: sa.Connection, server_uuid: str) -> Row | None:
    return home_among(of(conn, server_uuid))


def home_among(own: Iterable[Row]) -> Row | None:
    return next((stay for stay in own if stay.wanted and is_home(stay)), None)


def device_addresses(stay: Row) -> list[str]:
    return [pick["address"] for pick in stay.picks if pick.get("address")]


def on_host(conn: sa.Connection, host_uuid: str) -> list[Row]:
    """Each with what the host may know of its server."""
    return list(conn.execute(_ON_HOST, {"host": host_uuid}))


def digest(on_one_host: Collection[Row]) -> str:
    """Equal for the same orders."""
    orders = sorted(
        f"{stay.uuid}:{stay.version}" for stay in on_one_host if stay.wanted and stay.goal != Goal.AWAIT
    )
    return hashlib.sha256(" ".join(orders).encode()).hexdigest()[:32]


def covered(conn: sa.Connection, host_uuid: str, version: int) -> list[Row]:
    """In brief, those whose last change the host has seen if it has acted on `version`."""
    return list(conn.execute(_COVERED, {"host": host_uuid, "version": version}))


def servers_on(conn: sa.Connection, host_uuids: Collection[str]) -> dict[str, list[Row]]:
    query = sa.select(servers.c.uuid, servers.c.name, stays.c.host_uuid).join(stays)
    query = query.where(
        stays.c.host_uuid.in_(host_uuids), stays.c.wanted, stays.c.consumer_uuid == servers.c.uuid
    )
    found: dict[str, list[Row]] = {}
    for server in conn.execute(query):
        found.setdefault(server.host_uuid, []).append(server)
    return found


def withdrawn(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(stays.c.uuid, stays.c.host_uuid).where(~stays.c.wanted)))


def change(conn: sa.Connection, stay: Row, **values: Any) -> None:
    conn.execute(_UPDATE, {"stay": stay.uuid, **values})


def order(conn: sa.Connection, stay: Row, goal: Goal, terms: Mapping[str, Any] | None = None) -> None:
    version = hosts.announce_work(conn, [stay.host_uuid])
    change(conn, stay, goal=goal, terms=dict(terms or {}), version=version, progress=Progress.ORDERED)


def refresh(conn: sa.Connection, server_uuid: str) -> None:
    """Have its hosts read again what they know of it."""
    if host_uuids := {stay.host_uuid for stay in of(conn, server_uuid) if stay.wanted}:
        hosts.announce_work(conn, host_uuids)
