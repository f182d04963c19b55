"""The ledger's one lock, and the stamps that tell snapshots what changed.

Every transaction that changes the ledger raises one counter first. That serialises them, so counts are in
commit order, which ids from a sequence are not.
"""

import sqlalchemy as sa

from rackwright_common.db.writes import put
from scheduler.tables import ledger_counter, root_stamps

_RAISE = ledger_counter.update().values(count=ledger_counter.c["count"] + 1)
_READ = sa.select(ledger_counter.c["count"])
_STAMP = root_stamps.update().where(root_stamps.c.root_uuid == sa.bindparam("root"))


def lock(conn: sa.Connection) -> int:
    """Take the lock, before any other, and return this transaction's count. Calling again is free."""
    count: int | None = conn.get_execution_options().get("ledger_count")
    if count is None:
        conn.execute(_RAISE)
        count = int(conn.execute(_READ).scalar_one())
        conn.execution_options(ledger_count=count)
    return count


def mark_new(conn: sa.Connection, root_uuid: str) -> None:
    count = lock(conn)
    put(conn, root_stamps, {"root_uuid": root_uuid, "stamp": count, "revision": count})


def mark_usage(conn: sa.Connection, root_uuid: str) -> None:
    """Resources were claimed or released."""
    conn.execute(_STAMP, {"root": root_uuid, "stamp": lock(conn)})


def mark_revised(conn: sa.Connection, root_uuid: str) -> None:
    """Something else changed, so a choice of this host that was made earlier can no longer be claimed."""
    conn.execute(_STAMP, {"root": root_uuid, "stamp": lock(conn), "revision": lock(conn)})


def revision(conn: sa.Connection, root_uuid: str) -> int | None:
    found: int | None = conn.scalar(sa.select(root_stamps.c.revision).filter_by(root_uuid=root_uuid))
    return found
