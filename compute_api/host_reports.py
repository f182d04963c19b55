"""What follows when a host says what it holds."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import bindings
from compute_api import builds, guests, lifecycle, move_steps, servers, stays
from compute_api.goals import RUNNING, Goal
from compute_api.servers import Phase
from compute_api.stays import Progress
from rackwright_common import events
from rackwright_common.db.columns import Row
from scheduler.ledger import stamps


class Sighting(NamedTuple):
    """Of a guest."""

    running: bool
    addresses: list[str] | None  # From its guest agent, if the pool gave it none.
    folder: str | None


class Report(NamedTuple):
    """All by the stays' uuids. One that is neither held nor busy is not on the host."""

    version: int  # That of the desired state which the host has acted on.
    held: Mapping[str, str | None]  # Each has reached its goal, or has failed with this error.
    busy: Collection[str]
    guests: Mapping[str, Sighting]


def has_news(conn: sa.Connection, host_uuid: str, report: Report) -> bool:
    """Most reports change nothing, and a whole fleet sends one after each state job."""
    return any(_is_news(stay, report) for stay in stays.covered(conn, host_uuid, report.version))


def take(conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, report: Report) -> None:
    stamps.lock(conn)
    for brief in stays.covered(conn, host_uuid, report.version):
        # An earlier answer may have given this one a new order.
        if (
            _is_news(brief, report)
            and (stay := stays.find(conn, brief.uuid))
            and stay.version <= report.version
        ):
            _take(conn, conf, stay, report)


def _is_news(stay: Row, report: Report) -> bool:
    if stay.uuid in report.busy:
        return bool(stay.wanted and stay.progress == Progress.ORDERED)
    if not stay.wanted or stay.progress != Progress.ANSWERED or report.held.get(stay.uuid):
        return True
    seen = report.guests.get(stay.uuid)
    return seen is not None and (
        seen.running != (stay.goal in RUNNING) or seen.addresses not in (None, stay.addresses)
    )


def _take(conn: sa.Connection, conf: cfg.ConfigOpts, stay: Row, report: Report) -> None:
    if not stay.wanted:
        if stay.uuid not in report.held and stay.uuid not in report.busy:
            lifecycle.release(conn, conf, stay, f"{stay.host_name} has let go.")
        return
    server, seen = servers.current(conn, stay.server_uuid), report.guests.get(stay.uuid)
    if stay.uuid in report.busy:
        stays.change(conn, stay, progress=Progress.BEGUN)
        if server.deadline and server.phase not in servers.RESTING:
            servers.allow(conn, server, conf.libvirt.transfer_timeout + conf.instance_build_timeout)
    elif stay.uuid not in report.held:
        arqs = bindings.of_servers(conn, [server.uuid])[server.uuid]
        if stay.progress != Progress.ANSWERED and (
            failure := bindings.held(arqs, stay.host_uuid, stay.allocations).failure
        ):
            _take_answer(conn, conf, server, stay, failure, None)
    elif stay.progress != Progress.ANSWERED:
        error = report.held[stay.uuid]
        if error and server.phase == Phase.SPAWNING:
            error = f"The host could not take it: {error}"
        _take_answer(conn, conf, server, stay, error, seen.folder if seen else None)
        # The host will not say it again.
        if (
            not error
            and seen
            and (stay := stays.get(conn, stay.uuid)).wanted
            and stay.version <= report.version
        ):
            _take_sighting(conn, conf, servers.current(conn, server.uuid), stay, seen)
    else:
        if error := report.held[stay.uuid]:  # Its job may be running, so nothing is taken from it.
            events.record(conn, servers.subject(server), "host_error", error, "warning")
        if seen:
            _take_sighting(conn, conf, server, stay, seen)


def _take_answer(
    conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, stay: Row, error: str | None, folder: str | None
) -> None:
    if server.phase == Phase.SPAWNING and not error:
        builds.finish(conn, conf, server, stay)
        return
    stays.change(conn, stay, progress=Progress.ANSWERED)
    if server.migration_uuid:
        move_steps.take_answer(conn, conf, server, stay, error, folder)
    elif server.phase == Phase.SPAWNING and error:
        builds.fail(conn, conf, server, stay, error)
    elif stay.goal == Goal.KEEP:
        return
    elif error:
        servers.move(conn, server, Phase.ERROR, f"Its host could not {stay.goal} it: {error}")
    elif server.phase in servers.AWAITING_HOME:
        servers.rest(
            conn, server, f"{stay.host_name} has {'started' if stay.goal in RUNNING else 'stopped'} it."
        )


def _take_sighting(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, stay: Row, seen: Sighting) -> None:
    if stay.goal == Goal.RECEIVE:
        move_steps.take_arrival(conn, conf, server, is_running=seen.running)
    elif stays.is_home(stay) and stay.goal in (*RUNNING, Goal.STOP) and servers.is_guest(server):
        if seen.addresses not in (None, server.addresses) and not guests.get(conn, server.uuid).address:
            servers.change(conn, server, addresses=seen.addresses)
        if seen.running != (stay.goal in RUNNING):
            lifecycle.follow_power(conn, server, stay, running=seen.running)
