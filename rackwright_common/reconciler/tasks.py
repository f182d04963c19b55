"""Task rows. A task says "look at this subject"; what to do about it is in the subject's own row."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from rackwright_common.db import clock
from rackwright_common.db.database import before_commit, signal_after_commit
from rackwright_common.db.writes import upsert
from rackwright_common.logs import current_cause
from rackwright_common.tables import tasks


class LeaseLost(Exception):
    """Another worker has taken the task over, so this one may not write."""


@dataclass(frozen=True)
class Lease:
    kind: str
    subject: str
    holder: str
    request_id: str | None
    failures: int


def wake(conn: sa.Connection, kind: str, subject: str = "") -> None:
    """Have the reconciler of `kind` look at `subject` once this transaction has committed."""

    def write() -> None:
        now = clock.now(conn)
        fresh = {"woken": True, "request_id": current_cause().request_id}
        waiting_for_later = sa.and_(tasks.c.holder.is_(None), tasks.c.due_at > now)
        due_at = sa.case((waiting_for_later, sa.literal(now, tasks.c.due_at.type)), else_=tasks.c.due_at)
        row = {"kind": kind, "subject": subject, "due_at": now, "failures": 0}
        upsert(conn, tasks, row | fresh, fresh | {"due_at": due_at})

    before_commit(conn, ("task", kind, subject, "wake"), write)
    signal_after_commit(conn, kind)


_NEXT_DUE = sa.select(tasks.c.kind, sa.func.min(tasks.c.due_at)).group_by(tasks.c.kind)


def next_due(conn: sa.Connection, kinds: Collection[str]) -> dict[str, datetime]:
    return {kind: due_at for kind, due_at in conn.execute(_NEXT_DUE) if kind in kinds}


def take(conn: sa.Connection, kind: str, most: int, seconds: float) -> list[Lease]:
    """Lease the tasks that have been due longest, among them those whose holder has gone silent."""
    due = sa.select(tasks).where(tasks.c.kind == kind, tasks.c.due_at <= clock.now(conn))
    rows = conn.execute(due.order_by(tasks.c.due_at).limit(most).with_for_update(skip_locked=True)).all()
    if not rows:
        return []
    holder = str(uuid.uuid4())
    conn.execute(
        tasks.update()
        .where(tasks.c.kind == kind, tasks.c.subject.in_([row.subject for row in rows]))
        .values(holder=holder, woken=False, due_at=clock.after(conn, seconds))
    )
    return [Lease(kind, row.subject, holder, row.request_id, row.failures) for row in rows]


def fence(conn: sa.Connection, lease: Lease, seconds: float) -> None:
    """Let this transaction commit only if the lease is still held, and renew it for `seconds`."""

    def renew() -> None:
        if not conn.execute(
            tasks.update().where(_held(lease)).values(due_at=clock.after(conn, seconds))
        ).rowcount:
            raise LeaseLost(f"{lease.kind} {lease.subject}")

    before_commit(conn, ("task", lease.kind, lease.subject, "fence"), renew)


def release(conn: sa.Connection, lease: Lease, again_in: float | None, error: str | None = None) -> None:
    """End a run. The task goes away, unless `again_in` is given or it was woken meanwhile."""
    woken = conn.scalar(sa.select(tasks.c.woken).where(_held(lease)).with_for_update())
    if not woken and again_in is None:
        conn.execute(tasks.delete().where(_held(lease)))
        return
    changes = {
        "holder": None,
        "due_at": clock.after(conn, 0 if woken or again_in is None else again_in),
        "failures": lease.failures + 1 if error else 0,
        "last_error": error,
    }
    conn.execute(tasks.update().where(_held(lease)).values(changes))


def _held(lease: Lease) -> sa.ColumnElement[bool]:
    return sa.and_(
        tasks.c.kind == lease.kind, tasks.c.subject == lease.subject, tasks.c.holder == lease.holder
    )
