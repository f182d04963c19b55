"""Each host's part in a job: its row, its statuses, and reading many of them."""

from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from rackwright_common.db import pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import NotFound
from scheduler import hosts as host_records
from scheduler.tables import hosts
from state_api.host.protocol import Step
from state_api.tables import state_jobs, state_results


class Status(StrEnum):
    WAITING = "waiting"  # For its turn in a rollout.
    DRAINING = "draining"
    PENDING = "pending"
    RUNNING = "running"
    REBOOTING = "rebooting"  # Only shown: it is stored as one of the two before, with its step.
    CHECKING = "checking"  # That its GPUs are back.
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    INTERRUPTED = "interrupted"  # The agent stopped during the run, and does not repeat it.
    EXPIRED = "expired"  # The host never began.
    LOST = "lost"  # The host began and has not reported. A late result is still taken.
    CANCELLED = "cancelled"
    SKIPPED = "skipped"  # The rollout stopped before its turn.


WITH_AGENT = (Status.PENDING, Status.RUNNING)
ACTIVE = (Status.DRAINING, *WITH_AGENT, Status.CHECKING)
UNFINISHED = (Status.WAITING, *ACTIVE, Status.REBOOTING)
FAILURES = (Status.FAILED, Status.INTERRUPTED, Status.EXPIRED, Status.LOST)

_OF = state_results.c
_BULKY = ("states", "sealed_returned")
_IS_PART = _OF.job_uuid == sa.bindparam("job"), _OF.host_uuid == sa.bindparam("host")
_ITS_HOST = hosts, hosts.c.uuid == _OF.host_uuid
_WITH_HOST = sa.select(
    *(column for column in _OF if column.name not in _BULKY),
    _OF.host_name.label("name"),
    sa.func.coalesce(hosts.c.up, False).label("up"),
).outerjoin(*_ITS_HOST)
_ONE = sa.select(*(column for column in _OF if column.name not in _BULKY)).where(*_IS_PART)
_LOCKED = _ONE.with_for_update()
_CHANGE = state_results.update().where(*_IS_PART)
_COUNTS = (
    sa.select(_OF.job_uuid, _OF.status, _OF.step, hosts.c.up, sa.func.count().label("hosts"))
    .outerjoin(*_ITS_HOST)
    .where(_OF.job_uuid.in_(sa.bindparam("jobs", expanding=True)))
    .group_by(_OF.job_uuid, _OF.status, _OF.step, hosts.c.up)
)
_OPEN = (
    sa.select(
        *(state_jobs.c[name] for name in ("uuid", "function", "tree_digest", "cancelled")),
        _OF.status,
        _OF.step,
    )
    .join(state_results)
    .where(_OF.host_uuid == sa.bindparam("host"), _OF.status.in_([*WITH_AGENT, Status.LOST]))
    .where((_OF.status != Status.PENDING) | (_OF.deadline > sa.bindparam("now")))
    .order_by(state_jobs.c.id)
)


class Tally(NamedTuple):
    counts: Counter[str]  # How many hosts have each status.
    away: int  # How many of the unfinished ones are down.

    @property
    def is_finished(self) -> bool:
        return self.counts.keys().isdisjoint(UNFINISHED)


def shown_status(part: Row) -> Status:
    return Status.REBOOTING if part.step == Step.REBOOT and part.status in WITH_AGENT else Status(part.status)


def has_not_begun(part: Row) -> bool:
    return bool(part.status == Status.DRAINING or (part.status, part.step) == (Status.PENDING, Step.CALL))


def get(conn: sa.Connection, job_uuid: str, host_uuid: str, *, lock: bool = False) -> Row:
    if found := conn.execute(_LOCKED if lock else _ONE, {"job": job_uuid, "host": host_uuid}).first():
        return found
    raise NotFound(f"This host has no part in a job {job_uuid[:80]}.")


def change(conn: sa.Connection, part: Row, **values: Any) -> None:
    conn.execute(_CHANGE, {"job": part.job_uuid, "host": part.host_uuid, **values})


def change_each(conn: sa.Connection, chosen: Collection[Row], **values: Any) -> None:
    conn.execute(_CHANGE, [{"job": part.job_uuid, "host": part.host_uuid, **values} for part in chosen])


def change_all(conn: sa.Connection, job_uuid: str, which: sa.ColumnElement[bool], **values: Any) -> int:
    return conn.execute(state_results.update().where(_OF.job_uuid == job_uuid, which).values(values)).rowcount


def of_job(conn: sa.Connection, job_uuid: str, statuses: Collection[str] | None = None) -> list[Row]:
    query = _WITH_HOST.where(_OF.job_uuid == job_uuid).order_by(_OF.host_name)
    return list(conn.execute(query if statuses is None else query.where(_OF.status.in_(statuses))))


def in_full(
    conn: sa.Connection, job_uuid: str, window: pages.Window, host_uuid: str | None = None
) -> pages.Page:
    query = _WITH_HOST.add_columns(*(_OF[name] for name in _BULKY)).where(_OF.job_uuid == job_uuid)
    query = query.where(_OF.host_uuid == host_uuid) if host_uuid else query
    query = query.where(_OF.host_name > window.marker) if window.marker else query
    rows = conn.execute(query.order_by(_OF.host_name).limit(window.limit + 1)).all()
    return pages.Page(list(rows[: window.limit]), rows[-2].name if len(rows) > window.limit else None)


def host_uuid(conn: sa.Connection, ident: str, job_uuid: str | None = None) -> str:
    """Also of a retired host. Within a job, a name means the host that had it then."""
    past = sa.select(_OF.host_uuid).where((_OF.host_name == ident) | (_OF.host_uuid == ident)).limit(1)
    if job_uuid or not host_records.find(conn, ident):
        found: str | None = conn.scalar(past.filter_by(job_uuid=job_uuid) if job_uuid else past)
        if found:
            return found
    return str(host_records.get(conn, ident).uuid)


def unfinished_on(conn: sa.Connection, host_uuid: str) -> list[str]:
    """The jobs' uuids."""
    query = sa.select(_OF.job_uuid).where(_OF.host_uuid == host_uuid, _OF.status.in_(UNFINISHED))
    return list(conn.scalars(query.order_by(_OF.job_uuid)))


def tally(conn: sa.Connection, job_uuid: str) -> Tally:
    return tallies(conn, [job_uuid])[job_uuid]


def tallies(conn: sa.Connection, job_uuids: Collection[str]) -> dict[str, Tally]:
    counts, away = {uuid: Counter[str]() for uuid in job_uuids}, Counter[str]()
    for row in conn.execute(_COUNTS, {"jobs": list(job_uuids)}):
        counts[row.job_uuid][shown_status(row)] += row.hosts
        away[row.job_uuid] += row.hosts * (
            not row.up
            and row.status in (Status.WAITING, Status.PENDING, Status.RUNNING)
            and row.step == Step.CALL
        )
    return {uuid: Tally(counts[uuid], away[uuid]) for uuid in job_uuids}


def open_for(conn: sa.Connection, host_uuid: str, now: object) -> list[Row]:
    """The jobs that want a result from the host, oldest first."""
    return list(conn.execute(_OPEN, {"host": host_uuid, "now": now}))


def awaiting_highstate(conn: sa.Connection) -> set[str]:
    """The hosts that have one coming."""
    query = sa.select(_OF.host_uuid).join(state_jobs).where(state_jobs.c.is_highstate, ~state_jobs.c.test)
    return set(conn.scalars(query.where(_OF.status.in_(UNFINISHED))))
