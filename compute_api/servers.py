"""Server rows, and the phases that one passes through. A phase changes only under the ledger's lock."""

import json
from collections.abc import Collection, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from compute_api import actions
from compute_api.tables import servers
from inventory_api.images import LEASE
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, NotFound
from rackwright_common.reconciler import tasks

PLACING = "compute.placing"
QUEUE = "queue"  # The subject of the placing task that goes through those that wait for room.
DEADLINES = "compute.deadlines"
MOST_PROPERTIES = 128
_BY_UUID = sa.select(servers).where(servers.c.uuid == sa.bindparam("server"))
_UPDATE = servers.update().where(servers.c.uuid == sa.bindparam("server"))


class Phase(StrEnum):
    SCHEDULING = "scheduling"  # Waiting for the scheduler.
    QUEUED = "queued"  # Waiting for room.
    SPAWNING = "spawning"  # Claimed and bound; waiting for the host to confirm.
    ACTIVE = "active"
    STOPPED = "stopped"
    STARTING = "starting"
    STOPPING = "stopping"
    REBOOTING = "rebooting"
    RESETTING = "resetting"  # A hard reboot.
    RESIZING = "resizing"  # Or in a cold migration.
    VERIFYING = "verifying"  # Waiting for its user to confirm or revert.
    REVERTING = "reverting"
    MIGRATING = "migrating"
    EVACUATING = "evacuating"
    ERROR = "error"
    DELETING = "deleting"  # Waiting for its hosts to let go.
    DELETED = "deleted"


LIVING = tuple(phase for phase in Phase if phase != Phase.DELETED)
# Every other phase has a deadline.
RESTING = frozenset([Phase.ACTIVE, Phase.STOPPED, Phase.VERIFYING, Phase.ERROR, Phase.DELETED])
# The next word from its own host ends these.
AWAITING_HOME = Phase.STARTING, Phase.STOPPING, Phase.REBOOTING, Phase.RESETTING, Phase.REVERTING, Phase.ERROR


class Selection(NamedTuple):
    """A value of None does not narrow a list."""

    deleted: bool | None
    period: tuple[datetime | None, datetime | None]  # In which it last changed.
    name_part: str | None
    phases: Collection[Phase] | None
    flavor_id: str | None
    address_part: str | None
    equal_to: Mapping[str, str | None]


def subject(server: Row) -> events.Subject:
    return events.Subject("server", server.uuid, server.name)


def is_guest(server: Row) -> bool:
    return bool(server.image_id != LEASE.id)


def get(
    conn: sa.Connection, server_uuid: str, project_id: str | None = None, *, deleted_too: bool = False
) -> Row:
    """Another project's server is not found, so that its existence stays hidden too."""
    server = conn.execute(_BY_UUID, {"server": server_uuid}).first()
    if server and project_id in (None, server.project_id) and (deleted_too or not server.deleted_at):
        return server
    raise NotFound(f"Server {server_uuid[:80]} could not be found.")


def current(conn: sa.Connection, server_uuid: str) -> Row:
    return conn.execute(_BY_UUID, {"server": server_uuid}).one()


def page(conn: sa.Connection, window: pages.Window, wanted: Selection) -> pages.Page:
    query = pages.between(sa.select(servers), servers.c.updated_at, *wanted.period)
    if wanted.deleted is not None:
        query = query.where(
            servers.c.deleted_at.is_not(None) if wanted.deleted else servers.c.deleted_at.is_(None)
        )
    query = query.filter_by(
        **{column: value for column, value in wanted.equal_to.items() if value is not None}
    )
    if wanted.name_part:
        query = query.where(servers.c.name.icontains(wanted.name_part, autoescape=True))
    if wanted.address_part:
        query = query.where(
            sa.type_coerce(servers.c.addresses, sa.Text).contains(wanted.address_part, autoescape=True)
        )
    if wanted.phases is not None:
        query = query.where(servers.c.phase.in_(wanted.phases))
    if wanted.flavor_id is not None:
        entry = f'"flavor_id":{json.dumps(wanted.flavor_id)},'
        query = query.where(sa.type_coerce(servers.c.flavor, sa.Text).contains(entry, autoescape=True))
    return pages.fetch(conn, query, window, servers.c.uuid, newest_first=True)


def count_by_phase(conn: sa.Connection) -> dict[str, int]:
    query = sa.select(servers.c.phase, sa.func.count()).where(servers.c.phase.in_(LIVING))
    return dict(conn.execute(query.group_by(servers.c.phase)).all())


def oldest_in(conn: sa.Connection, phases: Collection[Phase]) -> datetime | None:
    """When it was asked for."""
    created_at: datetime | None = conn.scalar(
        sa.select(sa.func.min(servers.c.created_at)).where(servers.c.phase.in_(phases))
    )
    return created_at


def disband(conn: sa.Connection, group_uuid: str) -> None:
    conn.execute(servers.update().filter_by(group_uuid=group_uuid).values(group_uuid=None))


def in_group(conn: sa.Connection, group_uuid: str) -> list[str]:
    return list(conn.scalars(sa.select(servers.c.uuid).filter_by(group_uuid=group_uuid, deleted_at=None)))


def require_phase(server: Row, verb: str, *phases: Phase) -> None:
    if server.phase not in phases:
        advice = " Confirm or revert its move first." if server.phase == Phase.VERIFYING else ""
        raise Conflict(
            f"Cannot {verb} the server {server.name} while it is {_spoken(server.phase)}: "
            f"it must be {' or '.join(map(_spoken, phases))}.{advice}"
        )


def change(conn: sa.Connection, server: Row, **values: Any) -> None:
    conn.execute(_UPDATE, {"server": server.uuid, "updated_at": clock.now(conn), **values})


def allow(conn: sa.Connection, server: Row, seconds: float) -> None:
    """Give it a new deadline."""
    change(conn, server, deadline=clock.after(conn, seconds))
    tasks.wake(conn, DEADLINES, after=seconds)


def move(
    conn: sa.Connection,
    server: Row,
    phase: Phase,
    why: str,
    *,
    timeout: float | None = None,
    level: events.Level = "info",
    **values: Any,
) -> None:
    """A phase that waits for something is given a `timeout`. For ERROR, its owner sees `why`."""
    values = {
        "phase": phase,
        "fault": None,
        "deadline": None if timeout is None else clock.after(conn, timeout),
    } | values
    if phase == Phase.DELETED:
        values["deleted_at"] = clock.now(conn)
    elif phase == Phase.ERROR:
        values["fault"], level = events.storable(why), "error"
    change(conn, server, **values)
    events.record(
        conn,
        subject(server),
        phase,
        why,
        level,
        may_repeat=False,
        details={
            "from": server.phase,
            "host": values.get("host_name", server.host_name),
            "project_id": server.project_id,
        },
    )
    if phase in RESTING:
        actions.end(conn, server.uuid, values["fault"])
    if timeout is not None:
        tasks.wake(conn, DEADLINES, after=timeout)


def rest(conn: sa.Connection, server: Row, why: str, **values: Any) -> None:
    move(conn, server, Phase.ACTIVE if server.wants_running else Phase.STOPPED, why, **values)


def _spoken(phase: str) -> str:
    return {"error": "in error", "verifying": "awaiting confirmation", "spawning": "being built"}.get(
        phase, phase
    )
