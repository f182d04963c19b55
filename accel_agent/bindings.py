"""Binding the devices that the scheduler chose for a server, in the transaction that claims them."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, attachments, deployables, images
from accel_agent.arqs import Origin, State
from accel_agent.attachments import Purpose
from accel_agent.tables import arqs as arq_table
from accel_agent.tables import deployables as deployable_table
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from scheduler.decisions import DevicePick

_UNITS = sa.select(*(deployable_table.c[name] for name in ("provider_uuid", "vgpu_type"))).where(
    deployable_table.c.provider_uuid.in_(sa.bindparam("providers", expanding=True))
)
_INSERT = arq_table.insert().inline()


class Owner(NamedTuple):
    instance_uuid: str
    project_id: str
    profile_name: str | None
    loads_images: bool  # Whether its profile may name a bitstream.


class Held(NamedTuple):
    devices: list[Row]  # Those that are bound.
    is_complete: bool  # Whether all that the server was given are.
    failure: str | None


def bind(conn: sa.Connection, conf: cfg.ConfigOpts, owner: Owner, picks: Sequence[DevicePick]) -> None:
    """The claim keeps the picks exclusive. They are Bound at once, unless the host must prepare one."""
    if not picks:
        return
    found = conn.execute(_UNITS, {"providers": [pick.provider_uuid for pick in picks]})
    vgpu_types = {unit.provider_uuid: unit.vgpu_type for unit in found}
    if not (picks := [pick for pick in picks if pick.provider_uuid in vgpu_types]):
        return  # They were made through the Placement API.
    failure, loads = None, {}
    try:
        loads = images.of_profile(conn, owner.profile_name or "") if owner.loads_images else {}
    except (Invalid, NotFound) as error:
        failure = error.message
    work = [pick for pick in picks if vgpu_types[pick.provider_uuid] or pick.group in loads]
    shared = {
        "state": State.BIND_FAILED if failure else State.BIND_STARTED if work else State.BOUND,
        "reason": failure,
        "origin": Origin.SERVER,
        "instance_uuid": owner.instance_uuid,
        "project_id": owner.project_id,
        "created_at": clock.now(conn),
    }
    rows = [
        {
            "uuid": str(uuid.uuid4()),
            "provider_uuid": pick.provider_uuid,
            "paired_with": pick.paired_with,
            "device_profile_name": None if pick.group is None else owner.profile_name,
            "device_profile_group_id": pick.group,
            **shared,
        }
        for pick in picks
    ]
    conn.execute(_INSERT, rows)
    if work and not failure:
        units = deployables.of_providers(conn, [pick.provider_uuid for pick in work])
        pairs = [(units[pick.provider_uuid], loads.get(pick.group)) for pick in work]
        attachments.begin(conn, conf, pairs, owner.instance_uuid, Purpose.LEASE)


def release(conn: sa.Connection, instance_uuid: str, *, keep_failed: bool = False) -> None:
    """Under the ledger's lock. A request that failed holds nothing, and can stay to say why."""
    rows = arqs.of_instances(conn, [instance_uuid])
    if holding := [arq.provider_uuid for arq in rows if arq.state in arqs.HOLDING]:
        attachments.end(conn, holding, instance_uuid)
    arqs.delete(conn, [arq for arq in rows if not (keep_failed and arq.state == State.BIND_FAILED)])


def of_servers(conn: sa.Connection, instance_uuids: Collection[str]) -> dict[str, Held]:
    found = defaultdict(list)
    for arq in arqs.of_instances(conn, instance_uuids):
        found[arq.instance_uuid].append(arq)
    return {each: _held(found[each]) for each in instance_uuids}


def _held(rows: Sequence[Row]) -> Held:
    own = [arq for arq in rows if arq.origin == Origin.SERVER]
    return Held(
        [arq for arq in rows if arq.state == State.BOUND],
        all(arq.state == State.BOUND for arq in own),
        next((arq.reason for arq in own if arq.reason), None),
    )
