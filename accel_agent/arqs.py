"""Accelerator requests (ARQs): one for each unit that an instance wants or holds."""

import uuid
from collections.abc import Collection, Sequence
from enum import StrEnum

import sqlalchemy as sa

from accel_agent import profiles
from accel_agent.tables import arqs, deployables, devices
from rackwright_common import events
from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, NotFound
from rackwright_common.reconciler import tasks
from scheduler.ledger import stamps
from scheduler.tables import hosts

UPKEEP = "accelerator.upkeep"
_MOST_IDLE = 4096  # In one project.


class State(StrEnum):
    INITIAL = "Initial"
    BIND_STARTED = "BindStarted"
    BOUND = "Bound"
    BIND_FAILED = "BindFailed"
    UNBOUND = "Unbound"


class Origin(StrEnum):
    SERVER = "server"  # Made with a server's claim, and removed with it.
    CALLER = "caller"  # Made and bound through the API.
    CLAIMANT = "claimant"  # Likewise, for an instance that had allocations then.


HOLDING = (State.BIND_STARTED, State.BOUND)
RESOLVED = (State.BOUND, State.BIND_FAILED)
_NEXT = {
    State.INITIAL: (State.BIND_STARTED,),
    State.UNBOUND: (State.BIND_STARTED,),
    State.BIND_STARTED: (State.BOUND, State.BIND_FAILED, State.UNBOUND),
    State.BOUND: (State.UNBOUND,),
    State.BIND_FAILED: (State.UNBOUND,),
}
_ALL = sa.select(
    arqs,
    deployables.c.uuid.label("handle_uuid"),
    *(deployables.c[name] for name in ("address", "part", "handle", "resource_class", "retired")),
    *(
        devices.c[name]
        for name in ("type", "vendor_id", "product_id", "route", "serial", "facts", "missing", "host_uuid")
    ),
    devices.c.address.label("card_address"),
    hosts.c.name.label("hostname"),
).select_from(
    arqs.outerjoin(deployables, deployables.c.provider_uuid == arqs.c.provider_uuid)
    .outerjoin(devices)
    .outerjoin(hosts)
)
_OF_INSTANCES = _ALL.where(arqs.c.instance_uuid.in_(sa.bindparam("instances", expanding=True))).order_by(
    arqs.c.id
)


def get(conn: sa.Connection, arq_uuid: str, project_id: str | None = None) -> Row:
    arq = conn.execute(_ALL.where(arqs.c.uuid == arq_uuid)).first()
    if arq and project_id in (None, arq.project_id):
        return arq
    raise NotFound(f"Accelerator request {arq_uuid[:80]} could not be found.")


def page(
    conn: sa.Connection, window: pages.Window, *, resolved: bool = False, **equal_to: str | None
) -> pages.Page:
    """A value of None does not narrow the list."""
    terms = [arqs.c[name] == value for name, value in equal_to.items() if value is not None]
    query = _ALL.where(*terms, arqs.c.state.in_(RESOLVED)) if resolved else _ALL.where(*terms)
    return pages.fetch(conn, query, window, arqs.c.uuid)


def of_instances(conn: sa.Connection, instance_uuids: Collection[str]) -> list[Row]:
    return list(conn.execute(_OF_INSTANCES, {"instances": list(instance_uuids)}))


def on_host(conn: sa.Connection, instance_uuid: str, host_uuid: str) -> list[Row]:
    """A server that is moving has requests on two hosts, which stand or fall apart from each other."""
    return [arq for arq in of_instances(conn, [instance_uuid]) if arq.host_uuid in (host_uuid, None)]


def create(conn: sa.Connection, profile_name: str, project_id: str, orphan_time: float) -> list[Row]:
    stamps.lock(conn)  # Deleting a profile takes it too.
    profile = profiles.get(conn, profile_name)
    idle = sa.select(sa.func.count()).filter(arqs.c.project_id == project_id, arqs.c.state.not_in(HOLDING))
    if (conn.scalar(idle) or 0) >= _MOST_IDLE:
        raise Conflict(f"This project has {_MOST_IDLE} requests that hold nothing. Delete some.")
    rows = [
        {
            "uuid": str(uuid.uuid4()),
            "state": State.INITIAL,
            "origin": Origin.CALLER,
            "project_id": project_id,
            "device_profile_name": profile.name,
            "device_profile_group_id": ask.group,
            "wants": ask.model_dump(mode="json"),
            "expires_at": clock.after(conn, orphan_time),
            "created_at": clock.now(conn),
        }
        for ask in profiles.asks(profile.groups)
        for _ in range(ask.count)
    ]
    conn.execute(arqs.insert(), rows)
    tasks.wake(conn, UPKEEP, after=orphan_time)
    return list(conn.execute(_ALL.where(arqs.c.uuid.in_([row["uuid"] for row in rows])).order_by(arqs.c.id)))


def require_next(arq: Row, state: State) -> None:
    if state not in _NEXT[arq.state]:
        advice = " Unbind it first." if state == State.BIND_STARTED else ""
        raise Conflict(f"The request {arq.uuid} is {arq.state}, and cannot become {state}.{advice}")


def move(conn: sa.Connection, rows: Sequence[Row], state: State, **values: object) -> None:
    """Under the ledger's lock."""
    for arq in rows:
        require_next(arq, state)
    change(conn, rows, state=state, **values)


def change(conn: sa.Connection, rows: Sequence[Row], **values: object) -> None:
    if rows:
        chosen = arqs.update().where(arqs.c.id.in_([arq.id for arq in rows]))
        conn.execute(chosen.values(updated_at=clock.now(conn), **values))


def delete(conn: sa.Connection, rows: Sequence[Row]) -> None:
    if rows:
        conn.execute(arqs.delete().where(arqs.c.id.in_([arq.id for arq in rows])))


def subject(instance_uuid: str) -> events.Subject:
    return events.Subject("instance", instance_uuid, None)


def record_bound(conn: sa.Connection, instance_uuid: str, addresses: Sequence[str]) -> None:
    message = f"Bound to {', '.join(addresses)}."
    events.record(conn, subject(instance_uuid), "bound", message, details={"addresses": addresses})


def record_failure(conn: sa.Connection, instance_uuid: str, reason: str) -> None:
    events.record(conn, subject(instance_uuid), "bind_failed", reason, "error")


def record_unbound(conn: sa.Connection, instance_uuid: str, addresses: Sequence[str]) -> None:
    message = f"Unbound from {', '.join(addresses)}."
    events.record(conn, subject(instance_uuid), "unbound", message, details={"addresses": addresses})
