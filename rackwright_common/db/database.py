"""Transactions. Domain functions take a Connection; whoever opens it here owns the transaction."""

from collections.abc import Callable, Iterator, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common.db import engines, faults
from rackwright_common.db.fair_lock import FairLock


@dataclass
class _Ending:
    actions: dict[tuple[str, ...], Callable[[], None]] = field(default_factory=dict)
    signals: set[str] = field(default_factory=set)


class _Undone(Exception):
    pass


class Database:
    def __init__(self, conf: cfg.ConfigOpts, on_commit: Callable[[Set[str]], None] | None = None) -> None:
        self.engine = engines.create(conf)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._writer: AbstractContextManager[None] = FairLock() if self.is_sqlite else nullcontext()
        self._on_commit = on_commit

    def __str__(self) -> str:
        url = self.engine.url
        return str(url.database) if self.is_sqlite else url.set(query={}).render_as_string(hide_password=True)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Each statement may see later commits than the one before it."""
        with self.engine.connect() as conn:
            if self.is_sqlite:
                conn.exec_driver_sql("BEGIN")
            elif conn.dialect.name == "postgresql":
                # Each statement sees the latest commits either way, and this saves two round trips.
                conn.execution_options(isolation_level="AUTOCOMMIT")
            yield conn

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Every statement sees the database as the first one did. Writers are not held up."""
        with self.engine.connect() as conn:
            if self.is_sqlite:
                conn.exec_driver_sql("BEGIN")
            else:
                conn.execution_options(isolation_level="REPEATABLE READ")
            yield conn

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """Commit when the block ends, or roll back if it raises. Make no network call inside."""
        ending = _Ending()
        with self._writer, self.engine.connect() as conn:
            if self.is_sqlite:  # A plain BEGIN would fail, not wait, if another process wrote meanwhile.
                conn.exec_driver_sql("BEGIN IMMEDIATE")
            yield conn.execution_options(ending=ending)
            for key in sorted(ending.actions):
                ending.actions[key]()
            try:
                conn.commit()
            except sa.exc.DBAPIError as error:
                faults.note_failed_commit(error)
                raise
        faults.note_effect()
        if ending.signals and self._on_commit:
            self._on_commit(ending.signals)

    @contextmanager
    def rehearsal(self) -> Iterator[sa.Connection]:
        """As `write`, but always rolled back. It serves dry runs."""
        with suppress(_Undone), self.write() as conn:
            yield conn
            raise _Undone

    def close(self) -> None:
        self.engine.dispose()


def before_commit(conn: sa.Connection, key: tuple[str, ...], action: Callable[[], None]) -> None:
    """Run `action` last, once per key and in the order of keys, so that its row locks cannot deadlock."""
    _ending(conn).actions[key] = action


def signal_after_commit(conn: sa.Connection, name: str) -> None:
    """Tell every process that listens for `name`, if and when this transaction commits."""
    _ending(conn).signals.add(name)


def _ending(conn: sa.Connection) -> _Ending:
    ending: _Ending = conn.get_execution_options()["ending"]
    return ending
