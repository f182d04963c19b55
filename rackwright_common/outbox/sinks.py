"""Each event is marked as unsent for every sink in the transaction that records it, so none is missed.

A cursor would not do: ids are not in commit order. An event is sent again if a crash comes before its mark
is cleared.
"""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import upsert
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Done, Outcome, Reconciler, Run
from rackwright_common.runtime import Runtime
from rackwright_common.tables import event_sinks
from rackwright_common.tables import events as log

TIMEOUT = 20.0  # For a sink to take one batch.
_BATCH = 200
_SENT = log.update().where(log.c.id == sa.bindparam("event"), log.c["count"] == sa.bindparam("times"))


@dataclass(frozen=True)
class Sink:
    name: str
    mark: events.Unsent
    is_on: Callable[[cfg.ConfigOpts], bool]
    # It takes as many of the first events as it can, and says how many. It raises if it can take none.
    sender: Callable[[Runtime], Callable[[Sequence[Row]], int]]

    @property
    def reconciler(self) -> Reconciler:
        return Reconciler(f"outbox.{self.name}", self._send)

    def enlist(self, runtime: Runtime) -> None:
        """In every process, before it records an event. Those from before the first time are not sent."""
        if self.is_on(runtime.conf):
            with runtime.db.write() as conn:
                newest = conn.scalar(sa.select(sa.func.max(log.c.id))) or 0
                upsert(conn, event_sinks, {"name": self.name, "after_id": newest}, {"name": self.name})

    def start(self, runtime: Runtime) -> None:
        """In the processes that send."""
        if self.is_on(runtime.conf):
            runtime.part(self.sender)
            with runtime.db.write() as conn:
                tasks.wake(conn, self.reconciler.kind)

    def awaits(self) -> sa.ColumnElement[bool]:
        """Whether an event has yet to be sent here."""
        return log.c.unsent.in_(self._marks) & self._is_since_start()

    @property
    def _marks(self) -> tuple[int, int]:
        """The values of `unsent` that include this sink."""
        return self.mark.value, events.Unsent.ALL.value

    def _is_since_start(self) -> sa.ColumnElement[bool]:
        start = sa.select(event_sinks.c.after_id).filter_by(name=self.name).scalar_subquery()
        return log.c.id > sa.func.coalesce(start, 2**62)

    def _send(self, run: Run) -> Outcome:
        if not self.is_on(run.runtime.conf):
            return Done()
        query = sa.select(log).where(self._is_since_start()).order_by(log.c.id).limit(_BATCH)
        with run.runtime.db.read() as conn:
            # Asked one by one, each value's rows come in order from the index.
            found = {
                row.id: row for mark in self._marks for row in conn.execute(query.filter_by(unsent=mark))
            }
        if not (rows := [found[number] for number in sorted(found)[:_BATCH]]):
            return Again(min(run.runtime.conf.reconciler.poll_interval, 1.0))
        run.renew(before_action=2 * TIMEOUT)
        sent = rows[: run.runtime.part(self.sender)(rows)]
        with run.write() as conn:  # One that has been repeated meanwhile keeps its mark.
            others = events.Unsent.ALL.value - self.mark.value
            cleared = _SENT.values(unsent=log.c.unsent.bitwise_and(others))
            conn.execute(cleared, [{"event": row.id, "times": row._mapping["count"]} for row in sent])
        return Again()


def event_type(event: Row) -> str:
    return f"{event.kind}.{event.action}"


def message_id(event: Row) -> str:
    """The same when it is sent again."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{event.id} {event.first_at} {event._mapping['count']}"))


def payload(event: Row) -> dict[str, Any]:
    """As the portal's /events shows it."""
    times = {name: f"{getattr(event, name):%Y-%m-%dT%H:%M:%S.%fZ}" for name in ("first_at", "last_at")}
    fields = {name: value for name, value in event._asdict().items() if name != "unsent"}
    return fields | times | {"details": event.details or {}}
