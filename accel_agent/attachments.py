"""What hosts must do to devices before and after their use, and what follows when they say how it went."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import arqs, deployables, nova_events, offers
from accel_agent.arqs import State
from accel_agent.deployables import Stage
from accel_agent.tables import attachments
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import put
from rackwright_common.reconciler import tasks
from scheduler import hosts
from scheduler.ledger import stamps
from scheduler.ledger import units as ledger_units


class Purpose(StrEnum):
    LEASE = "lease"  # The device stays on its own driver.
    GUEST = "guest"
    PROGRAM = "program"  # Nobody gets it: it is only loaded with an image.


def begin(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    units: Sequence[tuple[Row, str | None]],
    instance_uuid: str | None,
    purpose: Purpose,
) -> int:
    """Each of one host's units comes with the image to load, if any. Returns the version that carries it."""
    host_uuid, timeout = units[0][0].host_uuid, conf.accelerator.bind_timeout
    version = hosts.announce_work(conn, [host_uuid])
    shared = {"instance_uuid": instance_uuid, "purpose": purpose, "stage": Stage.PREPARING, "error": None}
    for unit, image_uuid in units:
        place = {"provider_uuid": unit.provider_uuid, "host_uuid": host_uuid, "image_uuid": image_uuid}
        put(conn, attachments, place | shared | {"version": version, "deadline": clock.after(conn, timeout)})
    offers.refresh(conn, host_uuid)
    tasks.wake(conn, arqs.UPKEEP, after=timeout)
    return version


def end(conn: sa.Connection, provider_uuids: Collection[str], instance_uuid: str | None) -> None:
    """Those that need cleaning are offered again only when their host has done that."""
    released = deployables.of_providers(conn, provider_uuids).values()
    _sweep_if_retired(conn, released)
    units = [unit for unit in released if unit.stage or unit.resets]
    ledger_units.set_spent(conn, {unit.provider_uuid: False for unit in units if unit.spent})
    for host_uuid in {unit.host_uuid for unit in units}:
        version = hosts.announce_work(conn, [host_uuid])
        leaving = {"host_uuid": host_uuid, "instance_uuid": instance_uuid, "stage": Stage.LEAVING}
        for unit in (unit for unit in units if unit.host_uuid == host_uuid):
            own = {"provider_uuid": unit.provider_uuid, "purpose": unit.purpose or Purpose.LEASE}
            put(conn, attachments, leaving | own | {"version": version, "error": None, "deadline": None})
        offers.refresh(conn, host_uuid)


def give_back(conn: sa.Connection, instance_uuid: str, requests: Sequence[Row]) -> None:
    """Whatever devices these requests of one instance hold."""
    if holding := [arq for arq in requests if arq.state in arqs.HOLDING]:
        end(conn, [arq.provider_uuid for arq in holding], instance_uuid)
        arqs.record_unbound(conn, instance_uuid, [arq.address for arq in holding])


def fail(conn: sa.Connection, conf: cfg.ConfigOpts, unit: Row, why: str) -> None:
    """Every request of the unit's instance fails with it."""
    if unit.image_uuid:
        deployables.change(conn, unit, bitstream_id=None, program_error=why)
    if unit.instance_uuid is None:
        end(conn, [unit.provider_uuid], None)
        return
    why = f"The {unit.type} at {unit.address} could not be prepared: {why}"
    started = [
        arq
        for arq in arqs.on_host(conn, unit.instance_uuid, unit.host_uuid)
        if arq.state == State.BIND_STARTED
    ]
    _resolve(conn, conf, started, why)
    end(conn, [arq.provider_uuid for arq in started], unit.instance_uuid)


def overdue(conn: sa.Connection) -> list[str]:
    return list(
        conn.scalars(sa.select(attachments.c.provider_uuid).where(attachments.c.deadline <= clock.now(conn)))
    )


def take_results(
    conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, results: Mapping[tuple[str, int], str | None]
) -> None:
    """Each is for a deployable's uuid and the version that the host acted on, and is an error or None."""
    stamps.lock(conn)
    units = [unit for unit in deployables.on_host(conn, host_uuid) if (unit.uuid, unit.version) in results]
    failed: set[str] = set()
    for unit in units:
        error = results[unit.uuid, unit.version]
        if unit.stage != Stage.PREPARING:
            _take_later_result(conn, unit, error)
        elif error is None:
            _mark_ready(conn, unit, is_wanted=unit.instance_uuid not in failed)
        elif unit.instance_uuid not in failed:
            fail(conn, conf, unit, error)
            failed.update(filter(None, [unit.instance_uuid]))
    for instance_uuid in {unit.instance_uuid for unit in units if unit.stage == Stage.PREPARING} - {None}:
        waiting = sa.select(attachments).filter_by(
            instance_uuid=instance_uuid, host_uuid=host_uuid, stage=Stage.PREPARING
        )
        if instance_uuid not in failed and not conn.execute(waiting.limit(1)).first():
            held = arqs.on_host(conn, instance_uuid, host_uuid)
            _resolve(conn, conf, [arq for arq in held if arq.state == State.BIND_STARTED], None)
            hosts.announce_work(conn, [host_uuid])  # Its workload can start now.
    offers.refresh(conn, host_uuid)
    _sweep_if_retired(conn, units)


def _sweep_if_retired(conn: sa.Connection, units: Collection[Row]) -> None:
    if any(unit.retired for unit in units):  # What took its place is offered once it is gone.
        tasks.wake(conn, arqs.UPKEEP)


def _mark_ready(conn: sa.Connection, unit: Row, *, is_wanted: bool) -> None:
    if unit.image_uuid:
        deployables.change(conn, unit, bitstream_id=unit.image_uuid, program_error=None)
    if unit.purpose == Purpose.PROGRAM:
        conn.execute(attachments.delete().filter_by(provider_uuid=unit.provider_uuid))
    elif is_wanted:
        _change(conn, unit, stage=Stage.READY, deadline=None)


def _take_later_result(conn: sa.Connection, unit: Row, error: str | None) -> None:
    """Of cleaning, or of preparing again after a reboot. Its holder keeps a device that fails the latter."""
    if unit.stage == Stage.LEAVING and error is None:
        conn.execute(attachments.delete().filter_by(provider_uuid=unit.provider_uuid))
    elif error != unit.error:
        _change(conn, unit, error=error)
        if error:
            what = "cleaned" if unit.stage == Stage.LEAVING else f"restored for {unit.instance_uuid}"
            message = f"The {unit.type} at {unit.address} cannot be {what}: {error}"
            events.record(
                conn, events.Subject("host", unit.host_uuid, unit.hostname), "device_error", message, "error"
            )


def _change(conn: sa.Connection, unit: Row, **values: object) -> None:
    conn.execute(attachments.update().filter_by(provider_uuid=unit.provider_uuid).values(values))


def _resolve(conn: sa.Connection, conf: cfg.ConfigOpts, rows: Sequence[Row], failure: str | None) -> None:
    if not rows:
        return
    instance_uuid, is_ours = rows[0].instance_uuid, rows[0].origin == arqs.Origin.SERVER
    if failure:
        expiry = None if is_ours else clock.after(conn, conf.accelerator.orphan_time)
        arqs.move(conn, rows, State.BIND_FAILED, reason=events.storable(failure), expires_at=expiry)
        arqs.record_failure(conn, instance_uuid, failure)
    else:
        arqs.move(conn, rows, State.BOUND)
        arqs.record_bound(conn, instance_uuid, [arq.address for arq in rows])
    if not is_ours:
        nova_events.queue(conn, conf, rows, failure is None)
