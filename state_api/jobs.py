"""A job's row: making it with its parts, finding it, and the order that would repeat it."""

import shlex
import uuid
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa

from rackwright_common import events
from rackwright_common.auth import host_access
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from rackwright_common.logs import current_cause
from rackwright_common.reconciler import tasks
from rackwright_common.runtime import Runtime
from scheduler import hosts, memberships
from scheduler.ledger import stamps
from state_api import facts, parts
from state_api.host.protocol import applies_states
from state_api.invocations import Invocation
from state_api.parts import Status
from state_api.rollout_terms import Terms
from state_api.sources import snapshots
from state_api.tables import state_jobs, state_results
from state_api.targeting import Target

EXPIRY, ROLLOUT, DRIFT = "state.expiry", "state.rollout", "state.drift"
ENDING, FIRST_LOOK = "state.ending", 1.0
_BY_UUID = sa.select(state_jobs).where(state_jobs.c.uuid == sa.bindparam("job"))
_SHORTEST_PREFIX = 4


class Purpose(StrEnum):
    REQUEST = "request"
    NEWCOMER = "newcomer"
    DRIFT = "drift"
    CORRECTION = "correction"


class Order(NamedTuple):
    target: Target
    call: Invocation
    rollout: Terms | None = None
    purpose: Purpose = Purpose.REQUEST
    timeout: int | None = None
    expiry: int | None = None
    uuid: str | None = None


def snapshot_for(runtime: Runtime, function: str) -> tuple[snapshots.Snapshot, str | None]:
    """With a warning. A tree that cannot be read must not keep commands from the hosts."""
    needs_states = function.startswith("state.")
    needs_little = function.startswith(("test.", "cmd.", "grains."))
    try:
        return snapshots.take(runtime, needs_states=needs_states, fetch=not needs_little), None
    except Conflict as failure:
        with runtime.db.read() as conn:
            earlier = None if needs_states else snapshots.latest(conn)
        if not earlier:
            if needs_little:
                return snapshots.take(runtime, needs_states=False), None
            raise
        return earlier, f"{failure.message} This job has the trees of the one before it."


def create(
    conn: sa.Connection, runtime: Runtime, order: Order, snapshot: snapshots.Snapshot, chosen: Sequence[Row]
) -> Row:
    """An order that names a job which exists is a repeat, and gets that job."""
    stamps.lock(conn)
    if order.uuid and (earlier := find(conn, order.uuid)):
        return earlier
    conf, text = runtime.conf, order.target.text
    names = hosts.names_of(conn, [host.uuid for host in chosen])
    if not (chosen := [host for host in chosen if host.uuid in names]):
        raise Conflict("The hosts that were matched have been retired meanwhile.")
    if order.rollout and order.rollout.drains and order.call.is_test:
        raise Invalid("rollout: a test changes nothing, so it neither drains nor reboots.")
    row = {
        "uuid": order.uuid or str(uuid.uuid4()),
        "target": text if len(text) <= 255 else f"{text[:252]}...",
        "matcher": order.target.matcher,
        "purpose": order.purpose,
        "timeout": order.timeout or conf.state.job_timeout,
        "expiry": order.expiry or conf.state.job_expiry,
        "rollout": order.rollout and order.rollout.model_dump(),
        "user_name": current_cause().actor,
        "created_at": clock.now(conn),
    }
    conn.execute(state_jobs.insert(), row | order.call.columns(runtime.vault) | snapshot._asdict())
    job = get(conn, str(row["uuid"]))
    blank = {"job_uuid": job.uuid, "total": 0, "changed": 0, "failed": 0}
    if order.rollout:
        among = memberships.aggregates_by_provider(conn) if order.rollout.by_zone else {}
        zones = {
            host.uuid: facts.zone_among(among.get(host.uuid, []), conf.default_availability_zone)
            for host in chosen
        }
        rows = [
            blank | {"host_uuid": host, "status": Status.WAITING, "zone": zone}
            for host, zone in zones.items()
        ]
        tasks.wake(conn, ROLLOUT, job.uuid)
    else:
        blank |= {"status": Status.PENDING, "deadline": clock.after(conn, job.expiry)}
        rows = [blank | {"host_uuid": host.uuid} for host in chosen]
        hosts.announce_jobs(conn, [host.uuid for host in chosen])
        tasks.wake(conn, EXPIRY, after=job.expiry)
    conn.execute(state_results.insert(), [row | {"host_name": names[row["host_uuid"]]} for row in rows])
    tasks.wake(conn, ENDING, job.uuid, after=FIRST_LOOK)
    why = "" if job.purpose == Purpose.REQUEST else f" ({job.purpose})"
    events.record(
        conn,
        subject(job),
        "created",
        f"On {job.target} ({len(chosen)} matched){why}: {command(job)}",
        details={"function": job.function, "hosts": len(chosen), "purpose": job.purpose},
    )
    return job


def subject(job: Row) -> events.Subject:
    return events.Subject("job", job.uuid, None)


def terms(job: Row) -> Terms | None:
    return Terms(**job.rollout) if job.rollout else None


def command(job: Row) -> str:
    return shlex.join([job.function, *job.arguments])


def find(conn: sa.Connection, job_uuid: str) -> Row | None:
    return conn.execute(_BY_UUID, {"job": job_uuid}).first()


def get(conn: sa.Connection, job_uuid: str) -> Row:
    if job := find(conn, job_uuid):
        return job
    raise NotFound(f"There is no job {job_uuid[:80]}.")


def named(conn: sa.Connection, ident: str) -> Row:
    """By its uuid, or by as much of the start of that as only it has."""
    if _SHORTEST_PREFIX <= len(ident) < 36:
        found = conn.execute(
            sa.select(state_jobs).where(state_jobs.c.uuid.startswith(ident, autoescape=True)).limit(2)
        ).all()
        if len(found) > 1:
            raise Invalid(f"Several jobs begin with {ident}. Give more of the id.")
        ident = found[0].uuid if found else ident
    return get(conn, ident)


def page(conn: sa.Connection, window: pages.Window, host: str | None = None) -> pages.Page:
    query = sa.select(state_jobs)
    if host:
        query = query.join(state_results).where(state_results.c.host_uuid == parts.host_uuid(conn, host))
    return pages.fetch(conn, query, window, state_jobs.c.uuid, newest_first=True)


def latest(conn: sa.Connection, *purposes: Purpose) -> Row | None:
    query = sa.select(state_jobs).where(state_jobs.c.purpose.in_(purposes))
    return conn.execute(query.order_by(state_jobs.c.id.desc()).limit(1)).first()


def is_finished(conn: sa.Connection, job: Row) -> bool:
    return parts.tally(conn, job.uuid).is_finished


def stop(conn: sa.Connection, job: Row, why: str, *, cancelled: bool = False) -> None:
    conn.execute(state_jobs.update().filter_by(id=job.id).values(stopped=why, cancelled=cancelled))
    events.record(
        conn, subject(job), "cancelled" if cancelled else "stopped", why, "warning" if cancelled else "error"
    )


def order_to_retry(conn: sa.Connection, runtime: Runtime, job: Row) -> Order:
    """For the hosts on which it has ended without success, unless they are revoked."""
    unsuccessful = parts.of_job(conn, job.uuid, (*parts.FAILURES, Status.CANCELLED, Status.SKIPPED))
    admitted = host_access.admitted(conn)
    chosen = [part for part in unsuccessful if part.host_uuid in admitted]
    if unsuccessful and not chosen:
        raise Conflict(f"The job {job.uuid} has failed only on hosts that are revoked or retired.")
    if not chosen:
        advice = (
            "It succeeded everywhere."
            if is_finished(conn, job)
            else "Wait for the others, or cancel it first."
        )
        raise Conflict(f"The job {job.uuid} has failed on no host. {advice}")
    call = Invocation.of(runtime.vault, job)
    return Order(Target.listing(chosen), call, terms(job), timeout=job.timeout, expiry=job.expiry)


def runs_commands(function: str) -> bool:
    """Whether it can do more than the tree says."""
    return not applies_states(function) or function == "state.single"
