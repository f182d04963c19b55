"""A lasting duty that only one machine may have at a time, such as serving DHCP. It fails over by lease."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from rackwright_common import ticker
from rackwright_common.db import clock
from rackwright_common.db.faults import TRANSIENT_ERRORS
from rackwright_common.db.writes import upsert
from rackwright_common.runtime import Runtime
from rackwright_common.tables import singletons

_MARGIN = 0.8  # The holder stops after this much of its lease, so that it has stopped when another begins.


class Singleton:
    """`on_change` is called when `is_held` changes, also if the database cannot be reached.

    A process that comes back under the same `holder` has the lease at once.
    """

    def __init__(self, runtime: Runtime, name: str, holder: str, on_change: Callable[[], object]) -> None:
        self._db, self._seconds = runtime.db, runtime.conf.reconciler.lease_time
        self._name, self._holder, self._on_change = name, holder[:255], on_change
        self._until = self._back_until = 0.0
        self._expiry: threading.Timer | None = None
        self._renew()
        runtime.on_close(self._give_up)
        ticker.repeat(runtime, name, self._seconds / 4, self._keep)

    @property
    def is_held(self) -> bool:
        return time.monotonic() < self._until

    def stand_back(self) -> None:
        """The duty cannot be done here, so let another machine try."""
        self._back_until = time.monotonic() + self._seconds / 2
        self._give_up()

    def _keep(self) -> None:
        if time.monotonic() < self._back_until:
            return
        was_held = self.is_held
        self._renew()
        if self.is_held != was_held:
            self._on_change()

    def _renew(self) -> None:
        began = time.monotonic()
        with self._db.write() as conn:
            ours = {"holder": self._holder, "until": clock.after(conn, self._seconds)}
            upsert(conn, singletons, {"name": self._name, **ours}, {"name": self._name})
            is_free = (singletons.c.holder == self._holder) | (singletons.c.until < clock.now(conn))
            won = conn.execute(singletons.update().filter_by(name=self._name).where(is_free).values(ours))
        self._hold_until(began + self._seconds * _MARGIN if won.rowcount else 0.0)

    def _hold_until(self, moment: float) -> None:
        self._until = moment
        if self._expiry:
            self._expiry.cancel()
        if self.is_held:
            self._expiry = threading.Timer(moment - time.monotonic() + 0.01, self._on_change)
            self._expiry.daemon = True
            self._expiry.start()

    def _give_up(self) -> None:
        self._hold_until(0.0)
        self._on_change()
        with suppress(*TRANSIENT_ERRORS), self._db.write() as conn:
            conn.execute(singletons.delete().filter_by(name=self._name, holder=self._holder))


def holder_of(conn: sa.Connection, name: str) -> str | None:
    query = sa.select(singletons.c.holder).filter_by(name=name).where(singletons.c.until >= clock.now(conn))
    holder: str | None = conn.scalar(query)
    return holder
