"""The record of each move."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from compute_api import servers, staging
from compute_api.tables import migrations
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row


class Kind(StrEnum):
    RESIZE = "resize"
    COLD = "migration"
    LIVE = "live-migration"
    EVACUATION = "evacuation"


class Status(StrEnum):
    """Nova's words."""

    LEAVING = "migrating"  # The source is stopping it, and sending its disk.
    ARRIVING = "post-migrating"  # The target is starting it.
    VERIFYING = "finished"
    PREPARING = "preparing"  # This and the next are for a live one.
    SENDING = "running"
    CONFIRMED = "confirmed"
    REVERTED = "reverted"
    COMPLETED = "completed"
    DONE = "done"  # For an evacuation.
    ERROR = "error"
    CANCELLED = "cancelled"


OPEN = Status.LEAVING, Status.ARRIVING, Status.VERIFYING, Status.PREPARING, Status.SENDING


def get(conn: sa.Connection, migration_uuid: str) -> Row:
    return conn.execute(sa.select(migrations).filter_by(uuid=migration_uuid)).one()


def sending(conn: sa.Connection) -> list[Row]:
    return list(conn.execute(sa.select(migrations).filter_by(status=Status.SENDING)))


def page(
    conn: sa.Connection,
    window: pages.Window,
    equal_to: Mapping[str, str | None],
    host: str | None = None,
    changed: tuple[datetime | None, datetime | None] = (None, None),
) -> pages.Page:
    """Newest first. A value of None does not narrow the list."""
    query = sa.select(migrations).filter_by(
        **{name: value for name, value in equal_to.items() if value is not None}
    )
    if host is not None:
        query = query.where((migrations.c.source_host == host) | (migrations.c.target_host == host))
    query = pages.between(query, migrations.c.updated_at, *changed)
    return pages.fetch(conn, query, window, migrations.c.uuid, newest_first=True)


def create(conn: sa.Connection, fields: Mapping[str, Any]) -> Row:
    conn.execute(
        migrations.insert(), {**fields, "created_at": clock.now(conn), "updated_at": clock.now(conn)}
    )
    return get(conn, fields["uuid"])


def advance(conn: sa.Connection, migration: Row, status: Status, reason: str | None = None) -> None:
    values = {"status": status, "reason": reason and events.storable(reason), "updated_at": clock.now(conn)}
    conn.execute(migrations.update().filter_by(uuid=migration.uuid).values(values))


def close(
    conn: sa.Connection, server: Row, migration: Row, status: Status, reason: str | None = None
) -> None:
    advance(conn, migration, status, reason)
    servers.change(conn, server, migration_uuid=None)
    staging.discard(conn, migration.uuid)


def away_from(conn: sa.Connection, host_name: str, since: datetime) -> list[Row]:
    """Those that are under way, or began since then. Oldest first."""
    recent = (migrations.c.created_at >= since) | migrations.c.status.in_(OPEN)
    return list(
        conn.execute(
            sa.select(migrations).filter_by(source_host=host_name).where(recent).order_by(migrations.c.id)
        )
    )
