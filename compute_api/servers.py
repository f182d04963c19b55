"""Server rows, and the phases that one passes through. A phase changes only under the ledger's lock."""

import uuid
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from compute_api.tables import assignments, servers
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from scheduler.decisions import Request

PLACING = "compute.placing"
DEADLINES = "compute.deadlines"


class Phase(StrEnum):
    SCHEDULING = "scheduling"  # Waiting for a host.
    SPAWNING = "spawning"  # Claimed and bound; waiting for the host to confirm.
    ACTIVE = "active"
    ERROR = "error"
    DELETING = "deleting"  # Waiting for the host to let go.
    DELETED = "deleted"


def subject(server: Row) -> events.Subject:
    return events.Subject("server", server.uuid, server.name)


def get(conn: sa.Connection, server_uuid: str, project_id: str | None = None) -> Row:
    """Another project's server is not found, so that its existence stays hidden too."""
    server = conn.execute(sa.select(servers).filter_by(uuid=server_uuid, deleted_at=None)).first()
    if server and project_id in (None, server.project_id):
        return server
    raise NotFound(f"Server {server_uuid} could not be found.")


def page(
    conn: sa.Connection,
    window: pages.Window,
    *,
    deleted: bool,
    name_part: str | None,
    phases: Collection[Phase] | None,
    equal_to: Mapping[str, str | None],
) -> pages.Page:
    """A value of None does not narrow the list."""
    query = sa.select(servers).where(
        servers.c.deleted_at.is_not(None) if deleted else servers.c.deleted_at.is_(None)
    )
    query = query.filter_by(**{column: value for column, value in equal_to.items() if value is not None})
    if name_part:
        query = query.where(servers.c.name.icontains(name_part, autoescape=True))
    if phases is not None:
        query = query.where(servers.c.phase.in_(phases))
    return pages.fetch(conn, query, window, servers.c.uuid, newest_first=True)


def on_hosts(conn: sa.Connection, host_uuids: Collection[str]) -> dict[str, list[Row]]:
    query = sa.select(servers.c.uuid, servers.c.name, assignments.c.host_uuid).join(assignments)
    found: dict[str, list[Row]] = {}
    for server in conn.execute(query.where(assignments.c.host_uuid.in_(host_uuids), assignments.c.wanted)):
        found.setdefault(server.host_uuid, []).append(server)
    return found


def create(
    conn: sa.Connection, fields: Mapping[str, Any], flavor: Row, request: Request, timeout: float
) -> Row:
    now, new = clock.now(conn), str(uuid.uuid4())
    row = {
        "uuid": new,
        "flavor": flavor._asdict(),
        "request": request.model_dump(mode="json") | {"consumer_uuid": new},
        "request_id": current_cause().request_id,
        "phase": Phase.SCHEDULING,
        "deadline": clock.after(conn, timeout),
        "zone": request.zone,
        "created_at": now,
        "updated_at": now,
    }
    conn.execute(servers.insert(), {**fields, **row})
    server = get(conn, new)
    events.record(conn, subject(server), "created", f"Requested with the flavor {flavor.name}.")
    tasks.wake(conn, PLACING)
    tasks.wake(conn, DEADLINES, after=timeout)
    return server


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
    """A phase that waits for something is given a `timeout`."""
    now = clock.now(conn)
    values |= {
        "phase": phase,
        "updated_at": now,
        "deadline": None if timeout is None else clock.after(conn, timeout),
    }
    if phase == Phase.ACTIVE:
        values["launched_at"] = now
    elif phase == Phase.DELETED:
        values["deleted_at"] = now
    elif phase == Phase.ERROR:
        values["fault"], level = events.storable(why), "error"
    conn.execute(servers.update().where(servers.c.id == server.id).values(values))
    events.record(conn, subject(server), phase, why, level)
    if timeout is not None:
        tasks.wake(conn, DEADLINES, after=timeout)
