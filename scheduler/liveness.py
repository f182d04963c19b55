"""Which hosts are up. Heartbeats are written in batches; a change of state is a stamped, logged change."""

import logging
import threading
import time
from datetime import datetime, timedelta

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.faults import describe
from rackwright_common.db.writes import upsert
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Run
from rackwright_common.runtime import Runtime
from scheduler import hosts
from scheduler.ledger import stamps
from scheduler.tables import heartbeats, liveness
from scheduler.tables import hosts as host_table

LOG = logging.getLogger(__name__)

_BATCH_SECONDS = 0.5


class Heartbeats:
    """The one thing that is acknowledged before it is stored: a lost one is replaced by the next."""

    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._heard: set[str] = set()
        self._timer: threading.Timer | None = None
        self._batch_began = 0.0
        self._lock = threading.Lock()
        runtime.on_close(self.flush)

    def hear(self, host_uuid: str) -> None:
        with self._lock:
            self._heard.add(host_uuid)
            if self._timer is None:
                self._batch_began = time.monotonic()
                self._timer = threading.Timer(_BATCH_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()

    def flush(self) -> None:
        with self._lock:
            heard, began, self._heard = sorted(self._heard), self._batch_began, set()
            if self._timer:
                self._timer.cancel()
            self._timer = None
        try:
            if heard:
                self._store(heard, began)
        except sa.exc.SQLAlchemyError as error:
            LOG.warning("%d heartbeats were not stored: %s", len(heard), describe(error))

    def _store(self, heard: list[str], began: float) -> None:
        """A host is never recorded as seen later than it was, so that a power-off since then counts."""
        back = sa.select(host_table).where(~host_table.c.up, host_table.c.uuid.in_(heard))
        with self._db.write() as conn:
            conn.execute(
                heartbeats.update()
                .where(heartbeats.c.host_uuid.in_(heard))
                .values(seen_at=clock.after(conn, began - time.monotonic()))
            )
            any_back = conn.execute(back).first()
        if any_back:
            with self._db.write() as conn:
                _set_up(conn, back, True, "Up: its agent reports again.")


def _mark_silent_hosts_down(run: Run) -> Outcome:
    seconds = run.runtime.conf.service_down_time
    patience = timedelta(seconds=seconds)
    with run.write() as conn:
        now = clock.now(conn)
        listening_since = _note_check(conn, now, outage=patience / 2)
        silent = (
            sa.select(host_table)
            .join(heartbeats, heartbeats.c.host_uuid == host_table.c.uuid)
            .where(host_table.c.up, heartbeats.c.seen_at < now - patience)
        )
        if now - listening_since >= patience and conn.execute(silent).first():
            _set_up(conn, silent, False, f"Down: no heartbeat for {seconds} s.")
    return Again(seconds / 6)


def _note_check(conn: sa.Connection, now: datetime, outage: timedelta) -> datetime:
    """A gap between checks means that we were the ones away, so hosts get their full time to report again."""
    last = conn.execute(sa.select(liveness)).first()
    since: datetime = last.listening_since if last and now - last.checked_at <= outage else now
    times = {"checked_at": now, "listening_since": since}
    upsert(conn, liveness, {"id": 1, **times}, times)
    return since


def _set_up(conn: sa.Connection, which: sa.Executable, up: bool, message: str) -> None:
    stamps.lock(conn)
    for host in conn.execute(which).all():
        conn.execute(host_table.update().where(host_table.c.id == host.id).values(up=up))
        stamps.mark_revised(conn, host.uuid)
        events.record(conn, hosts.subject(host), "up" if up else "down", message, "info" if up else "error")


RECONCILER = Reconciler("scheduler.liveness", _mark_silent_hosts_down, at_start=True)
