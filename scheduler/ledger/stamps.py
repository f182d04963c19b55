"""The ledger's one lock, and the stamps that tell snapshots what changed.

Every transaction that changes the ledger raises one counter first. That serialises them, so counts are in
commit order, which ids from a sequence are not.
"""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from rackwright_common.db.writes import upsert
from scheduler.tables import ledger_counter, root_stamps

_RAISE = ledger_counter.update().values(count=ledger_counter.c["count"] + sa.literal_column("1"))
_RAISE_AND_READ = _RAISE.returning(ledger_counter.c["count"])
_READ = sa.select(ledger_counter.c["count"])
_REVISION = sa.select(root_stamps.c.revision).where(root_stamps.c.root_uuid == sa.bindparam("root"))
_STAMP = root_stamps.update().where(root_stamps.c.root_uuid == sa.bindparam("root"))
_STAMP_USAGE = _STAMP.values(
    stamp=sa.bindparam("count"),
    consumers=root_stamps.c.consumers + sa.bindparam("arrived"),
    building=root_stamps.c.building + sa.bindparam("began"),
)


def lock(conn: sa.Connection) -> int:
    """Take the lock, before any other, and return this transaction's count. Calling again is free."""
    count: int | None = conn.get_execution_options().get("ledger_count")
    if count is None:
        if not conn.dialect.update_returning:
            conn.execute(_RAISE)
        count = int(conn.execute(_RAISE_AND_READ if conn.dialect.update_returning else _READ).scalar_one())
        conn.execution_options(ledger_count=count)
    return count


def leap(conn: sa.Connection, at_least: int) -> None:
    """Before `lock`. Counts that were handed out and then lost with the database must not come again."""
    conn.execute(ledger_counter.update().where(ledger_counter.c["count"] < at_least).values(count=at_least))


def committed(conn: sa.Connection) -> int:
    """The count of the last transaction that has committed."""
    own: int | None = conn.get_execution_options().get("ledger_count")
    return int(conn.execute(_READ).scalar_one()) if own is None else own - 1


def mark_new(conn: sa.Connection, root_uuid: str) -> None:
    marks = {"stamp": lock(conn), "revision": lock(conn)}
    upsert(conn, root_stamps, {"root_uuid": root_uuid, **marks}, marks)


def mark_usage(conn: sa.Connection, changes: Mapping[str, tuple[int, int]]) -> None:
    """Resources were claimed or released. Each root has this many more consumers, and more being built."""
    count = lock(conn)
    rows = [{"root": root, "count": count, "arrived": a, "began": b} for root, (a, b) in changes.items()]
    conn.execute(_STAMP_USAGE, rows)


def mark_revised(conn: sa.Connection, root_uuid: str) -> None:
    """Something else changed, so a choice of this host that was made earlier can no longer be claimed."""
    mark_all_revised(conn, [root_uuid])


def mark_all_revised(conn: sa.Connection, root_uuids: Iterable[str]) -> None:
    if rows := [{"root": root, "stamp": lock(conn), "revision": lock(conn)} for root in root_uuids]:
        conn.execute(_STAMP, rows)


def mark_catalog(conn: sa.Connection) -> None:
    """An aggregate or a custom name was made, changed or removed."""
    conn.execute(ledger_counter.update().values(catalog=lock(conn)))


def revision(conn: sa.Connection, root_uuid: str) -> int | None:
    found: int | None = conn.scalar(_REVISION, {"root": root_uuid})
    return found
