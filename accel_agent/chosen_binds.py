"""Binding devices that a caller has chosen itself, as Nova does: all of them, or none."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, attachments, deployables, images, offers
from accel_agent.arqs import Origin, State
from accel_agent.attachments import Purpose
from accel_agent.deployables import Stage
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from rackwright_common.reconciler import tasks
from scheduler.decisions import DeviceAsk
from scheduler.ledger import consumers, stamps, traits


class Target(NamedTuple):
    hostname: str
    device_rp_uuid: str
    instance_uuid: str
    project_id: str | None = None


def bind(conn: sa.Connection, conf: cfg.ConfigOpts, targets: Mapping[str, Target]) -> None:
    """By the requests' uuids. They are BindStarted until the host has checked and prepared the devices."""
    stamps.lock(conn)
    units = deployables.of_providers(conn, {target.device_rp_uuid for target in targets.values()})
    by_instance: dict[str, list[tuple[Row, Row]]] = defaultdict(list)
    taken: dict[str, str] = {}
    for arq_uuid, target in targets.items():
        arqs.require_next(arq := arqs.get(conn, arq_uuid), State.BIND_STARTED)
        if not (unit := units.get(target.device_rp_uuid)):
            raise NotFound(f"No device has the resource provider {target.device_rp_uuid}.")
        if taken.setdefault(unit.uuid, arq_uuid) != arq_uuid:
            raise Conflict(
                f"{unit.name} has one unit, and both {taken[unit.uuid]} and {arq_uuid} ask for it."
            )
        _check_suits(conn, arq, unit, target)
        by_instance[target.instance_uuid].append((arq, unit))
    for instance_uuid, pairs in by_instance.items():
        _bind_instance(conn, conf, instance_uuid, pairs, targets)


def unbind(conn: sa.Connection, conf: cfg.ConfigOpts, rows: Sequence[Row]) -> None:
    """Under the ledger's lock. One that is not bound stays as it is."""
    rows = [arq for arq in rows if arq.instance_uuid]
    chosen = {arq.id for arq in rows}
    for instance_uuid in {arq.instance_uuid for arq in rows}:
        # Until the host has answered, an instance's requests stand or fall together.
        own = [
            arq
            for arq in arqs.of_instances(conn, [instance_uuid])
            if arq.id in chosen or arq.state == State.BIND_STARTED
        ]
        if any(arq.origin == Origin.SERVER for arq in own):
            raise Conflict(f"These requests came with the server {instance_uuid}. Delete that instead.")
        attachments.give_back(conn, instance_uuid, own)
        expiry = clock.after(conn, conf.accelerator.orphan_time)
        arqs.move(
            conn, own, State.UNBOUND, expires_at=expiry, instance_uuid=None, provider_uuid=None, reason=None
        )
    tasks.wake(conn, arqs.UPKEEP, after=conf.accelerator.orphan_time)


def delete(conn: sa.Connection, conf: cfg.ConfigOpts, rows: Sequence[Row]) -> None:
    unbind(conn, conf, rows)
    arqs.delete(conn, rows)


def _bind_instance(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    instance_uuid: str,
    pairs: Sequence[tuple[Row, Row]],
    targets: Mapping[str, Target],
) -> None:
    if arqs.of_instances(conn, [instance_uuid]):
        raise Invalid(f"The instance {instance_uuid} already has requests. Bind all of its own in one call.")
    consumer, host_uuid = consumers.find(conn, instance_uuid), pairs[0][1].host_uuid
    is_server = consumer is not None and consumer.is_server
    if any(unit.host_uuid != host_uuid for _, unit in pairs):
        raise Invalid(f"The devices for the instance {instance_uuid} are on more than one host.")
    if consumer and is_server and consumer.host_uuid != host_uuid:
        raise Conflict(f"The server {instance_uuid} is not on {pairs[0][1].hostname}.")
    retired = [unit for unit in deployables.on_host(conn, host_uuid) if unit.retired]
    work = []
    for arq, unit in pairs:
        if why := _why_not_free(unit, instance_uuid, retired) or (None if is_server else unit.obstacle):
            raise Conflict(f"{unit.name} cannot be bound, because {why}.")
        loads = images.of_profile(conn, arq.device_profile_name)
        work.append((unit, loads.get(arq.device_profile_group_id)))
        arqs.move(
            conn,
            [arq],
            State.BIND_STARTED,
            origin=Origin.CLAIMANT if consumer else Origin.CALLER,
            instance_uuid=instance_uuid,
            provider_uuid=unit.provider_uuid,
            project_id=targets[arq.uuid].project_id or arq.project_id,
            expires_at=None,
        )
    attachments.begin(conn, conf, work, instance_uuid, Purpose.LEASE if is_server else Purpose.GUEST)


def _check_suits(conn: sa.Connection, arq: Row, unit: Row, target: Target) -> None:
    if not _is_named(unit.hostname, target.hostname) and target.hostname != unit.host_uuid:
        raise Invalid(f"{unit.name} is on the host {unit.hostname}, not on {target.hostname}.")
    wants, held = DeviceAsk.model_validate(arq.wants), traits.of(conn, unit.provider_uuid)
    asks = f"The profile {arq.device_profile_name}"
    if wants.resource_class != unit.resource_class:
        raise Invalid(f"{asks} asks for {wants.resource_class}, and {unit.name} is {unit.resource_class}.")
    if lacking := wants.traits.required - held:
        raise Invalid(f"{asks} requires {min(lacking)}, which {unit.name} lacks.")
    if unwanted := wants.traits.forbidden & held:
        raise Invalid(f"{asks} forbids {min(unwanted)}, which {unit.name} has.")


def _is_named(name: str, given: str) -> bool:
    """Nova may know a host by its short name and we by its full one, or the other way round."""
    one, other = name.lower(), given.lower()
    return one in (other, other.partition(".")[0]) or other == one.partition(".")[0]


def _why_not_free(unit: Row, instance_uuid: str, retired: Sequence[Row]) -> str | None:
    if unit.claimant not in (None, instance_uuid):
        return f"{unit.claimant} holds it"
    if unit.stage == Stage.LEAVING and unit.instance_uuid == instance_uuid:  # As when Nova rebuilds it.
        return offers.why_not(unit, retired)
    why: str | None = offers.why_not(unit, retired) or unit.unavailable
    return why
