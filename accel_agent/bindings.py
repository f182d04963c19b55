"""Accelerator requests: which server holds which device. They are made and removed with its claim."""

import uuid
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from accel_agent.tables import accelerator_requests as requests
from accel_agent.tables import devices
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from scheduler.decisions import DevicePick
from scheduler.tables import hosts

_DEVICE_FACTS = ("provider_uuid", "address", "vendor_id", "product_id", "type", "numa_node", "nearest_nics")
_BOUND = (
    sa.select(requests, *(devices.c[name] for name in _DEVICE_FACTS), hosts.c.name.label("hostname"))
    .select_from(requests.join(devices).join(hosts))
    .order_by(requests.c.id)
)


def bind(
    conn: sa.Connection,
    instance_uuid: str,
    project_id: str,
    profile_name: str | None,
    picks: Sequence[DevicePick],
) -> None:
    """Call this in the transaction that claimed the picks' providers; the claim keeps them exclusive."""
    if not picks:
        return
    picked = devices.c.provider_uuid.in_([pick.provider_uuid for pick in picks])
    device_of = dict(conn.execute(sa.select(devices.c.provider_uuid, devices.c.uuid).where(picked)).all())
    shared = {"instance_uuid": instance_uuid, "project_id": project_id, "created_at": clock.now(conn)}
    rows = [
        {
            "uuid": str(uuid.uuid4()),
            "device_uuid": device_of[pick.provider_uuid],
            "device_profile_name": None if pick.group is None else profile_name,
            "device_profile_group_id": pick.group,
            **shared,
        }
        for pick in picks
        if pick.provider_uuid in device_of  # Others were made through the Placement API.
    ]
    if rows:
        conn.execute(requests.insert(), rows)


def unbind(conn: sa.Connection, instance_uuid: str) -> None:
    conn.execute(requests.delete().where(requests.c.instance_uuid == instance_uuid))


def of_instances(conn: sa.Connection, instance_uuids: Collection[str]) -> list[Row]:
    return list(conn.execute(_BOUND.where(requests.c.instance_uuid.in_(instance_uuids))))


def listing(conn: sa.Connection, **equal_to: str | None) -> list[Row]:
    """A value of None does not narrow the list."""
    terms = (requests.c[name] == value for name, value in equal_to.items() if value is not None)
    return list(conn.execute(_BOUND.where(*terms)))
