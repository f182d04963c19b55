"""After a restore, a host is told what to hold only if that undoes nothing, or once an operator agrees."""

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.errors import Conflict
from scheduler import hosts
from scheduler.ledger import stamps
from scheduler.tables import hosts as host_table

REASON = "Its workloads differ from the restored backup's. Enabling it ends those that the backup lacks."
_DIGEST = sa.select(host_table.c.restored_digest).where(host_table.c.uuid == sa.bindparam("host"))


def mark(conn: sa.Connection, host_uuid: str, digest: str | None) -> None:
    conn.execute(host_table.update().filter_by(uuid=host_uuid).values(restored_digest=digest))


def is_marked(conn: sa.Connection, host_uuid: str) -> bool:
    return conn.scalar(_DIGEST, {"host": host_uuid}) is not None


def refuse_if_marked(conn: sa.Connection, host_uuid: str) -> None:
    if is_marked(conn, host_uuid):
        raise Conflict(
            "The database was restored, and this host may have newer workloads. Nothing changes here until "
            "they are found to be the same, or the host is enabled."
        )


def judge(conn: sa.Connection, host_uuid: str, digest: str) -> None:
    """`digest` is that of what the host last acted on."""
    stamps.lock(conn)
    if (host := hosts.get(conn, host_uuid)).restored_digest in (None, digest):
        mark(conn, host_uuid, None)
    elif host.disabled_reason != REASON:
        hosts.set_enabled(conn, host_uuid, False, REASON)
        events.record(conn, hosts.subject(host), "differs", REASON, "error")
