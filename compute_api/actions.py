"""What users have asked of each server, and how that ended. Owners see these; the event log is for admins."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from compute_api.tables import actions
from rackwright_common import events
from rackwright_common.auth.caller import Caller
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.pages import between
from rackwright_common.logs import current_cause, new_request_id

_INSERT = actions.insert().inline()
_END = actions.update().where(actions.c.server_uuid == sa.bindparam("server"), actions.c.ended_at.is_(None))


def begin(
    conn: sa.Connection, server_uuids: Sequence[str], action: str, by: Caller, refusal: str | None = None
) -> None:
    row = {
        "action": action,
        "request_id": current_cause().request_id or new_request_id(),
        "project_id": by.project_id,
        "user_id": by.user_id,
        "started_at": clock.now(conn),
    }
    if refusal:
        row |= {"ended_at": row["started_at"], "error": events.storable(refusal)}
    conn.execute(_INSERT, [{"server_uuid": uuid, **row} for uuid in server_uuids])


def end(conn: sa.Connection, server_uuid: str, error: str | None = None) -> None:
    """Whichever is under way."""
    conn.execute(
        _END, {"server": server_uuid, "ended_at": clock.now(conn), "error": error and events.storable(error)}
    )


def of(
    conn: sa.Connection, server_uuid: str, first: datetime | None = None, last: datetime | None = None
) -> list[Row]:
    """Newest first."""
    query = sa.select(actions).filter_by(server_uuid=server_uuid).order_by(actions.c.id.desc())
    return list(
        conn.execute(between(query, sa.func.coalesce(actions.c.ended_at, actions.c.started_at), first, last))
    )
