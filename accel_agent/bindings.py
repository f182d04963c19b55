"""Binding the devices that the scheduler chose for a server, in the transaction that claims them."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, attachments, deployables, images
from accel_agent.arqs import Origin, State
from accel_agent.attachments import Purpose
from accel_agent.pci.settings import DEVICE_CLASSES
from accel_agent.tables import arqs as arq_table
from accel_agent.tables import deployables as deployable_table
from accel_agent.tables import devices
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid, NotFound
from scheduler.decisions import DevicePick

_UNITS = (
    sa.select(
        *(deployable_table.c[name] for name in ("provider_uuid", "address", "vgpu_type", "part")),
        *(devices.c[name] for name in ("type", "vendor_id", "product_id", "facts")),
    )
    .join(devices)
    .where(deployable_table.c.provider_uuid.in_(sa.bindparam("providers", expanding=True)))
)
_INSERT = arq_table.insert().inline()


class Owner(NamedTuple):
    instance_uuid: str
    project_id: str
    profile_name: str | None
    loads_images: bool  # Whether its profile may name a bitstream.
    purpose: Purpose


class Held(NamedTuple):
    devices: list[Row]  # Those that are bound.
    is_complete: bool  # Whether all that the server was given are.
    failure: str | None


def units_of(conn: sa.Connection, picks: Sequence[DevicePick]) -> dict[str, Row]:
    """By provider. Those that were made through the Placement API are left out."""
    found = conn.execute(_UNITS, {"providers": [pick.provider_uuid for pick in picks]}) if picks else ()
    return {unit.provider_uuid: unit for unit in found}


def model_of(unit: Row) -> str:
    """A share of a card is not counted with whole cards."""
    share = unit.vgpu_type or unit.part.rstrip("0123456789")
    return (unit.facts.get("model") or f"{unit.vendor_id}:{unit.product_id}") + (
        f" ({share})" if share else ""
    )


def counts_devices(conn: sa.Connection, name: str) -> bool:
    """Whether this resource class does, rather than something else, such as licences."""
    offered = sa.select(deployable_table.c.id).filter_by(resource_class=name).limit(1)
    return name in DEVICE_CLASSES or (name.startswith("CUSTOM_") and conn.scalar(offered) is not None)


def bind(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    owner: Owner,
    picks: Sequence[DevicePick],
    units: Mapping[str, Row],
) -> None:
    """The claim keeps the picks exclusive. They are Bound at once, unless the host must prepare one."""
    if not (picks := [pick for pick in picks if pick.provider_uuid in units]):
        return
    failure, loads, is_guest = None, {}, owner.purpose == Purpose.GUEST
    try:
        loads = images.of_profile(conn, owner.profile_name or "") if owner.loads_images else {}
    except (Invalid, NotFound) as error:
        failure = error.message
    work = [pick for pick in picks if is_guest or units[pick.provider_uuid].vgpu_type or pick.group in loads]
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
    if failure:
        arqs.record_failure(conn, owner.instance_uuid, failure)
    elif work:
        whole = deployables.of_providers(conn, [pick.provider_uuid for pick in work])
        pairs = [(whole[pick.provider_uuid], loads.get(pick.group)) for pick in work]
        attachments.begin(conn, conf, pairs, owner.instance_uuid, owner.purpose)
    else:
        arqs.record_bound(conn, owner.instance_uuid, [units[pick.provider_uuid].address for pick in picks])


def release(
    conn: sa.Connection,
    instance_uuid: str,
    host_uuid: str | None = None,
    *,
    keep: Collection[str] | None = None,
    keep_failed: bool = False,
) -> None:
    """Under the ledger's lock. With `keep`, the server stays on the host and keeps those providers.

    A request that failed holds nothing, and can stay to say why.
    """
    rows = (
        arqs.on_host(conn, instance_uuid, host_uuid)
        if host_uuid
        else arqs.of_instances(conn, [instance_uuid])
    )
    if keep is not None:
        rows = [arq for arq in rows if arq.origin == Origin.SERVER and arq.provider_uuid not in keep]
    attachments.give_back(conn, instance_uuid, rows)
    arqs.delete(conn, [arq for arq in rows if not (keep_failed and arq.state == State.BIND_FAILED)])


def of_servers(conn: sa.Connection, instance_uuids: Collection[str]) -> defaultdict[str, list[Row]]:
    found = defaultdict(list)
    for arq in arqs.of_instances(conn, instance_uuids) if instance_uuids else ():
        found[arq.instance_uuid].append(arq)
    return found


def held(rows: Sequence[Row], host_uuid: str, providers: Collection[str]) -> Held:
    """Of a server's requests, those for these providers, and those that a caller added on the host."""
    own = [arq for arq in rows if arq.origin == Origin.SERVER and arq.provider_uuid in providers]
    added = [arq for arq in rows if arq.origin != Origin.SERVER and arq.host_uuid == host_uuid]
    return Held(
        [arq for arq in own + added if arq.state == State.BOUND],
        all(arq.state == State.BOUND for arq in own),
        next((arq.reason for arq in own if arq.reason), None),
    )
