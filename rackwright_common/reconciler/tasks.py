"""Task rows. A task says "look at this subject"; what to do about it is in the subject's own row."""

import functools
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.database import before_commit, signal_after_commit
from rackwright_common.db.writes import upserting
from rackwright_common.logs import current_cause
from rackwright_common.tables import tasks

_OF_KIND = tasks.c.kind == sa.bindparam("of_kind")
_HELD = _OF_KIND, tasks.c.subject == sa.bindparam("of_subject"), tasks.c.holder == sa.bindparam("of_holder")
_DUE = (
    sa.select(tasks.c.subject, tasks.c.request_id, tasks.c.failures)
    .where(_OF_KIND, tasks.c.due_at <= sa.bindparam("now"))
    .order_by(tasks.c.due_at)
    .limit(sa.bindparam("most"))
    .with_for_update(skip_locked=True)
)
_TAKE = tasks.update().where(_OF_KIND, tasks.c.subject.in_(sa.bindparam("subjects", expanding=True)))
_CHANGE = tasks.update().where(*_HELD)
_FORGET = tasks.delete().where(*_HELD, ~tasks.c.woken)
_WOKEN = sa.select(tasks.c.woken).where(*_HELD).with_for_update()


class LeaseLost(Exception):
    """Another worker has taken the task over, so this one may not write."""


@dataclass(frozen=True)
class Lease:
    kind: str
    subject: str
    holder: str
    request_id: str | None
    failures: int


def wake(conn: sa.Connection, kind: str, subject: str = "", *, after: float = 0.0) -> None:
    """Have the reconciler of `kind` look at `subject` once this transaction has committed."""

    def write() -> None:
        row = {"kind": kind, "subject": subject, "due_at": clock.after(conn, after), "failures": 0}
        conn.execute(
            _waking(conn.dialect.name), row | {"woken": True, "request_id": current_cause().request_id}
        )

    before_commit(conn, ("task", kind, subject, f"wake {after}"), write)  # The earliest counts.
    signal_after_commit(conn, kind)


@functools.cache
def _waking(dialect: str) -> sa.Insert:
    def changes(new: Any) -> dict[str, Any]:
        waiting_for_later = sa.and_(tasks.c.holder.is_(None), tasks.c.due_at > new.due_at)
        due_at = sa.case((waiting_for_later, new.due_at), else_=tasks.c.due_at)
        return {"woken": new.woken, "request_id": new.request_id, "due_at": due_at}

    return upserting(dialect, tasks, changes)


def next_due(conn: sa.Connection, kinds: Collection[str]) -> dict[str, datetime]:
    if not kinds:
        return {}
    moments = conn.execute(_earliest(tuple(kinds))).one()
    return {kind: due_at for kind, due_at in zip(kinds, moments, strict=True) if due_at}


@functools.lru_cache(256)
def _earliest(kinds: tuple[str, ...]) -> sa.Select[*tuple[Any, ...]]:
    """One look into the index for each kind. GROUP BY would read every node's task."""
    first = sa.select(sa.func.min(tasks.c.due_at))
    return sa.select(*(first.where(tasks.c.kind == kind).scalar_subquery() for kind in kinds))


def take(conn: sa.Connection, kind: str, most: int, seconds: float) -> list[Lease]:
    """Lease the tasks that have been due longest, among them those whose holder has gone silent."""
    rows = conn.execute(_DUE, {"of_kind": kind, "now": clock.now(conn), "most": most}).all()
    if not rows:
        return []
    holder, subjects = str(uuid.uuid4()), [row.subject for row in rows]
    taken = {"holder": holder, "woken": False, "due_at": clock.after(conn, seconds)}
    conn.execute(_TAKE, {"of_kind": kind, "subjects": subjects} | taken)
    return [Lease(kind, row.subject, holder, row.request_id, row.failures) for row in rows]


def fence(conn: sa.Connection, lease: Lease, seconds: float) -> None:
    """Let this transaction commit only if the lease is still held, and renew it for `seconds`."""

    def renew() -> None:
        if not conn.execute(_CHANGE, _key(lease) | {"due_at": clock.after(conn, seconds)}).rowcount:
            raise LeaseLost(f"{lease.kind} {lease.subject}")

    before_commit(conn, ("task", lease.kind, lease.subject, "fence"), renew)


def fence_and_release(conn: sa.Connection, lease: Lease) -> None:
    def end() -> None:
        if conn.execute(_FORGET, _key(lease)).rowcount:
            return
        if not conn.execute(
            _CHANGE, _key(lease) | {"holder": None, "due_at": clock.now(conn), "failures": 0}
        ).rowcount:
            raise LeaseLost(f"{lease.kind} {lease.subject}")
        signal_after_commit(conn, lease.kind)  # It was woken meanwhile.

    before_commit(conn, ("task", lease.kind, lease.subject, "fence"), end)


def release(conn: sa.Connection, lease: Lease, again_in: float | None, error: str | None = None) -> bool:
    """End a run. The task goes away, which is returned, unless `again_in` is given or it was woken."""
    if again_in is None and conn.execute(_FORGET, _key(lease)).rowcount:
        return True
    woken = conn.scalar(_WOKEN, _key(lease))
    changes = {
        "holder": None,
        "due_at": clock.after(conn, 0 if woken or again_in is None else again_in),
        "failures": lease.failures + 1 if error else 0,
        "last_error": error,
    }
    conn.execute(_CHANGE, _key(lease) | changes)
    return False


def backlog(conn: sa.Connection) -> list[Row]:
    """For each kind: how many tasks are `due` and `failing`, and the `oldest` time at which one is due."""
    columns = (
        sa.func.count(sa.case((tasks.c.due_at <= clock.now(conn), 1))).label("due"),
        sa.func.count(sa.case((tasks.c.failures > 0, 1))).label("failing"),
        sa.func.min(tasks.c.due_at).label("oldest"),
    )
    return list(conn.execute(sa.select(tasks.c.kind, *columns).group_by(tasks.c.kind).order_by(tasks.c.kind)))


def failing(conn: sa.Connection, at_least: int) -> list[Row]:
    query = sa.select(tasks).where(tasks.c.failures >= at_least)
    return list(conn.execute(query.order_by(tasks.c.failures.desc()).limit(100)))


def _key(lease: Lease) -> dict[str, Any]:
    return {"of_kind": lease.kind, "of_subject": lease.subject, "of_holder": lease.holder}
