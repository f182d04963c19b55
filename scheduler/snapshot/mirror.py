"""Keeping the process's snapshot equal to the ledger, by reading only what has a newer stamp."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.fair_lock import FairLock
from rackwright_common.runtime import Runtime
from scheduler.ledger import stamps
from scheduler.ledger.entries import Overcommitted
from scheduler.snapshot import loading
from scheduler.snapshot.columns import Snapshot
from scheduler.tables import ledger_counter, root_stamps

LOG = logging.getLogger(__name__)
# Given both ends of a range, PostgreSQL uses the index even on a table that it has not analysed.
_CHANGED = sa.select(root_stamps).where(
    root_stamps.c.stamp.between(sa.bindparam("first"), sa.bindparam("last"))
)
_CHANGED = _CHANGED.order_by(root_stamps.c.revision)
_CATALOG = sa.select(ledger_counter.c.catalog)
_NO_END = 2**62


class Mirror:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._hosts = Snapshot(runtime.conf.default_availability_zone)
        self._seen = self._catalog_seen = -1
        # It is taken before a connection and before the ledger's lock, so a long search holds up neither.
        self._lock = FairLock()

    @contextmanager
    def reading(self) -> Iterator[tuple[sa.Connection, Snapshot]]:
        """The snapshot as of now, for this thread alone."""
        with self._lock, self._db.read() as conn:
            yield conn, self._current(conn)

    @contextmanager
    def claiming(self) -> Iterator[tuple[sa.Connection, Snapshot, ExitStack]]:
        """The same, in a transaction under the ledger's lock. All that it writes must be on the snapshot too.

        The stack is unwound after the commit or the failure, while the snapshot is still this thread's.
        """
        with self._lock:
            if self._seen < 0:  # The first reading of a large fleet is too long to do under the lock.
                with self._db.read() as conn:
                    self._current(conn)
            try:
                with ExitStack() as afterwards, self._db.write() as conn:
                    count = stamps.lock(conn)
                    yield conn, self._current(conn), afterwards
            except Overcommitted:
                self._start_again()
                raise
            self._seen = count

    def catch_up(self) -> None:
        with self.reading():
            pass

    def _current(self, conn: sa.Connection) -> Snapshot:
        if (count := stamps.committed(conn)) < self._seen:  # The database was restored, or failed over.
            self._start_again()
        if count != self._seen:
            self._refresh(conn)
            self._seen = count
        self._hosts.now = clock.now(conn).timestamp()
        return self._hosts

    def _start_again(self) -> None:
        LOG.warning("The ledger is not as this process last saw it, so all of it is read again.")
        self._hosts, self._seen, self._catalog_seen = Snapshot(self._hosts.default_zone), -1, -1

    def _refresh(self, conn: sa.Connection) -> None:
        changes = conn.execute(_CHANGED, {"first": self._seen + 1, "last": _NO_END}).all()
        if (catalog := conn.execute(_CATALOG).scalar_one()) != self._catalog_seen:
            self._hosts.set_catalog(loading.catalog(conn))
            self._catalog_seen = catalog
        for start in range(0, len(changes), loading.AT_ONCE):
            batch = changes[start : start + loading.AT_ONCE]
            if used := [change for change in batch if self._has_revision(change)]:
                self._read_usage(conn, used)
            if revised := [change for change in batch if not self._has_revision(change)]:
                self._read_trees(conn, revised)
        self._hosts.tidy()

    def _has_revision(self, change: Row) -> bool:
        row = self._hosts.row_of.get(change.root_uuid)
        return row is not None and self._hosts.trees[row].revision == change.revision

    def _read_usage(self, conn: sa.Connection, changes: Sequence[Row]) -> None:
        rows = [self._hosts.row_of[change.root_uuid] for change in changes]
        usage = loading.usage(conn, [uuid for row in rows for uuid in self._hosts.trees[row].uuids])
        for row, change in zip(rows, changes, strict=True):
            tree = self._hosts.trees[row]
            used = [
                usage.get((tree.uuids[slot.provider], slot.resource_class), 0) for slot in tree.layout.slots
            ]
            self._hosts.set_used(row, enumerate(used))
            self._hosts.set_consumers(row, change.consumers, change.building)

    def _read_trees(self, conn: sa.Connection, changes: Sequence[Row]) -> None:
        """Each revision was read before its tree, so a claim on a tree that changed meanwhile fails."""
        unread = {change.root_uuid: change for change in changes}
        for tree in loading.trees(conn, list(unread)):
            change = unread.pop(tree.uuid)
            tree.revision, tree.consumers, tree.building = change.revision, change.consumers, change.building
            self._hosts.put(tree)
        for root_uuid in unread:
            self._hosts.remove(root_uuid)
