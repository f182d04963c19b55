"""The event log: what happened to a thing, and why."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import IntFlag
from typing import Literal

import sqlalchemy as sa

from rackwright_common.db import clock, pages
from rackwright_common.logs import Cause, current_cause
from rackwright_common.tables import events

Level = Literal["info", "warning", "error"]
MAX_MESSAGE = 4000
PRUNE_BATCH = 1000

_INSERT = events.insert().inline()
_LATEST = (
    sa.select(events.c.id, events.c.action, events.c.message, events.c.actor, events.c.level)
    .where(events.c.subject_id == sa.bindparam("subject"), events.c.kind == sa.bindparam("of_kind"))
    .order_by(events.c.id.desc())
    .limit(1)
)


class Unsent(IntFlag):
    """Where an event has yet to go. See the package outbox."""

    NOTIFICATION = 1
    ALERT = 2
    ALL = 3


@dataclass(frozen=True)
class Subject:
    """The thing that an event is about. Its events outlive it."""

    kind: str
    id: str
    name: str | None


def record(
    conn: sa.Connection,
    subject: Subject,
    action: str,
    message: str,
    level: Level = "info",
    *,
    may_repeat: bool = True,
    details: Mapping[str, object] | None = None,
) -> None:
    """Write in the transaction that makes the change. A repeat of the thing's last event only counts up."""
    message = storable(message)
    cause, now = current_cause(), clock.now(conn)
    latest = may_repeat and conn.execute(_LATEST, {"subject": subject.id, "of_kind": subject.kind}).first()
    if latest and latest[1:] == (action, message, cause.actor, level):
        repeat = {"count": events.c.count + 1, "last_at": now, "request_id": cause.request_id}
        repeat["unsent"] = events.c.unsent.bitwise_or(Unsent.NOTIFICATION.value)  # One alert is enough.
        conn.execute(events.update().where(events.c.id == latest.id).values(repeat))
        return
    conn.execute(_INSERT, _row(subject, action, message, level, cause, now) | {"details": details})


def record_each(conn: sa.Connection, action: str, entries: Iterable[tuple[Subject, str, Cause]]) -> None:
    """The first events of many things, in one statement. Each has its subject, message and cause."""
    now = clock.now(conn)
    rows = [_row(subject, action, storable(text), "info", cause, now) for subject, text, cause in entries]
    conn.execute(_INSERT, rows)


def _row(
    subject: Subject, action: str, message: str, level: Level, cause: Cause, now: datetime
) -> dict[str, object]:
    return {
        "kind": subject.kind,
        "subject_id": subject.id,
        "subject_name": subject.name,
        "action": action,
        "level": level,
        "message": message,
        "actor": cause.actor,
        "request_id": cause.request_id,
        "count": 1,
        "first_at": now,
        "last_at": now,
        "unsent": Unsent.ALL.value,
    }


def storable(message: str) -> str:
    """Bound a message that may quote a machine, and spell out what a database would refuse."""
    text = message.replace("\0", "\\0").encode(errors="backslashreplace").decode()
    return text if len(text) <= MAX_MESSAGE else text[: MAX_MESSAGE - 3] + "..."


def newest_first(
    conn: sa.Connection, window: pages.Window, *, kind: str | None = None, subject: str | None = None
) -> pages.Page:
    """`subject` is a thing's id, or any name that it has had."""
    query = sa.select(events)
    if kind is not None:
        query = query.where(events.c.kind == kind)
    if subject is not None:
        named = events.alias()
        ids = sa.select(named.c.subject_id).where(named.c.subject_name == subject).distinct()
        query = query.where(events.c.subject_id.in_([subject, *conn.scalars(ids.limit(1000))]))
    return pages.fetch(conn, query, window, events.c.id, newest_first=True)


def history(conn: sa.Connection, subject: Subject, window: pages.Window) -> pages.Page:
    """One thing's events, oldest first."""
    query = sa.select(events).filter_by(kind=subject.kind, subject_id=subject.id)
    return pages.fetch(conn, query, window, events.c.id)


def prune(conn: sa.Connection, days: int, *spared: sa.ColumnElement[bool]) -> int:
    """Delete one batch of the events that last happened more than `days` ago, and say how many."""
    old = events.c.last_at < clock.after(conn, -days * 86400)
    ids = list(conn.scalars(sa.select(events.c.id).where(old, *map(sa.not_, spared)).limit(PRUNE_BATCH)))
    conn.execute(events.delete().where(events.c.id.in_(ids)))
    return len(ids)
