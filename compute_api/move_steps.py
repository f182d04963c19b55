"""A move from its claim to its end. Each step follows a host's answer, a user's word or a deadline.

A guest never runs in two places: one stay is told to run only when no other can be running.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import actions, builds, fencing, holdings, migrations, servers, staging, stays, usage
from compute_api.goals import RUNNING, Goal, for_power
from compute_api.migrations import Kind, Status
from compute_api.servers import Phase
from rackwright_common import events
from rackwright_common.auth.caller import NOBODY, Caller
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.reconciler import tasks
from scheduler import hosts

_LAST_CALL = "source_is_off"
_PHASES = {Kind.LIVE: Phase.MIGRATING, Kind.EVACUATION: Phase.EVACUATING}


class _Move(NamedTuple):
    conn: sa.Connection
    conf: cfg.ConfigOpts
    server: Row
    migration: Row
    source: Row
    target: Row

    @property
    def is_guest(self) -> bool:
        return servers.is_guest(self.server)


def begin(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, migration: Row, why: str) -> None:
    move, phase = _load(conn, conf, server, migration), _PHASES.get(migration.kind, Phase.RESIZING)
    servers.move(conn, server, phase, why, timeout=_step_time(conf), migration_uuid=migration.uuid)
    if migration.kind == Kind.LIVE:
        migrations.advance(conn, migration, Status.PREPARING)
        stays.order(conn, move.target, Goal.RECEIVE)
    elif migration.kind == Kind.EVACUATION:
        stays.order(conn, move.source, Goal.KEEP)  # Should its host come back meanwhile.
        _cut_over(move, {})
    elif not move.is_guest:  # A lease keeps its old place until it has the new one.
        _cut_over(move, {})
    elif move.source.host_uuid == move.target.host_uuid:
        stays.order(conn, move.source, Goal.KEEP)
    else:
        staging.create(conn, server, migration.uuid)
        stays.order(conn, move.source, Goal.EXPORT, {"staged": migration.uuid})


def take_answer(
    conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, stay: Row, error: str | None, folder: str | None
) -> None:
    move = _load(conn, conf, server)
    status, is_source = move.migration.status, stay.uuid == move.source.uuid
    is_awaited = is_source == (status in (Status.LEAVING, Status.SENDING)) and status != Status.VERIFYING
    if error and (is_awaited or (status == Status.LEAVING and not is_source)):
        if not is_source:
            builds.note_outcome(conn, conf, stay, failed=True)
        _fail(move, f"The {'source' if is_source else 'target'} host failed: {error}")
    elif error:
        events.record(conn, servers.subject(server), "host_error", error, "warning")
    elif is_awaited:
        _go_on(move, folder)


def take_arrival(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, *, is_running: bool) -> None:
    """What a live migration's target sees. If it runs there, that counts whatever the source may yet say."""
    if (move := _load(conn, conf, server)).migration.status != Status.SENDING:
        return
    if is_running:
        _complete_live(move)
    elif move.target.terms.get(_LAST_CALL):
        _fail(move, "The source host went off before the guest had arrived.")


def time_out(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    move = _load(conn, conf, server)
    if move.migration.status == Status.SENDING:
        why = "Neither host has said how its live migration ended. It keeps both claims until one does."
        servers.move(conn, server, Phase.ERROR, why)
    else:
        which = "source" if move.migration.status == Status.LEAVING else "target"
        _fail(move, f"The {which} host did not answer in time.")


def confirm(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, by: Caller) -> None:
    servers.require_phase(server, "confirm the move of", Phase.VERIFYING)
    move = _load(conn, conf, server)
    if not _is_up(move, move.target) and _is_up(move, move.source):
        raise Conflict(
            f"Cannot confirm the move of the server {server.name}: its new host is down, and the old one has "
            "the only disk that can be reached. Revert it, or wait for that host."
        )
    actions.begin(conn, [server.uuid], "confirmResize", by)
    _finish(move, Status.CONFIRMED, f"Confirmed on {move.target.host_name}.")


def revert(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, by: Caller) -> None:
    servers.require_phase(server, "revert the move of", Phase.VERIFYING)
    move = _load(conn, conf, server)
    if not _is_up(move, move.source):
        raise Conflict(
            f"Cannot revert the move of the server {server.name}: its old host is down. "
            "Confirm it, or wait for that host."
        )
    actions.begin(conn, [server.uuid], "revertResize", by)
    migrations.close(conn, server, move.migration, Status.REVERTED)
    _fall_back(move, f"Going back to {move.source.host_name}.")


def confirm_by_itself(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    if _is_up(move := _load(conn, conf, server), move.target):
        confirm(conn, conf, server, NOBODY)
    else:
        servers.allow(conn, server, conf.service_down_time)


def cut_off(conn: sa.Connection) -> list[Row]:
    """Live migrations whose source is off, and whose target has not yet been asked since."""
    targets = ((each, stays.get(conn, each.target_stay)) for each in migrations.sending(conn))
    unasked = (each for each, target in targets if not target.terms.get(_LAST_CALL))
    return [each for each in unasked if fencing.why_off(conn, stays.get(conn, each.source_stay).host_uuid)]


def ask_target(conn: sa.Connection, migration: Row) -> None:
    """What it says from now on is final."""
    stays.order(conn, stays.get(conn, migration.target_stay), Goal.RECEIVE, {_LAST_CALL: True})


def may_run(stay: Row) -> bool:
    """Whether its host may be running it, if it is not the home."""
    return stay.goal in RUNNING or (stay.wanted and stay.goal == Goal.RECEIVE)


def resume_if_alone(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row) -> None:
    """A server that has gone back to its source starts there once the target has let go."""
    own = stays.of(conn, server.uuid)
    home = stays.home_among(own)
    if home and home.goal == Goal.KEEP and not server.migration_uuid and not any(map(may_run, own)):
        stays.order(conn, home, for_power(server.wants_running))
        if server.phase == Phase.REVERTING:
            servers.allow(conn, server, _step_time(conf))


def _load(conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, migration: Row | None = None) -> _Move:
    migration = migration or migrations.get(conn, server.migration_uuid)
    return _Move(
        conn,
        conf,
        server,
        migration,
        stays.get(conn, migration.source_stay),
        stays.get(conn, migration.target_stay),
    )


def _is_up(move: _Move, stay: Row) -> bool:
    return hosts.is_up(hosts.get(move.conn, stay.host_uuid))


def _step_time(conf: cfg.ConfigOpts) -> float:
    return float(conf.instance_build_timeout + conf.shutdown_timeout)


def _go_on(move: _Move, folder: str | None) -> None:
    conn, conf, status = move.conn, move.conf, move.migration.status
    if status == Status.LEAVING:
        is_local = move.source.goal == Goal.KEEP
        if not is_local:
            stays.order(conn, move.source, Goal.KEEP)
        _cut_over(move, {"copy_of": move.source.uuid} if is_local else {"staged": move.migration.uuid})
    elif status == Status.ARRIVING:
        _arrive(move)
    elif status == Status.SENDING:
        _complete_live(move)
    elif not (folder and conf.libvirt.live_migration_uri):
        _fail(move, "The target host cannot receive it.")
    else:
        uri = conf.libvirt.live_migration_uri.replace("%s", move.target.host_name)
        stays.order(
            conn,
            move.source,
            Goal.SEND,
            {"uri": uri, "folder": folder, "timeout": conf.libvirt.transfer_timeout},
        )
        migrations.advance(conn, move.migration, Status.SENDING)
        tasks.wake(conn, servers.DEADLINES)  # It watches for the source to go off.
        servers.allow(conn, move.server, _step_time(conf))


def _cut_over(move: _Move, terms: Mapping[str, Any]) -> None:
    holdings.make_home(move.conn, move.server, move.target.uuid)
    stays.order(move.conn, move.target, for_power(move.server.wants_running), terms)
    migrations.advance(move.conn, move.migration, Status.ARRIVING)
    servers.allow(move.conn, move.server, _step_time(move.conf))


def _arrive(move: _Move) -> None:
    conn, conf, server, migration, source, target = move
    holdings.establish(conn, target)
    builds.note_outcome(conn, conf, target, failed=False)
    usage.follow(conn, server, target)
    if migration.kind == Kind.EVACUATION:
        _finish(move, Status.DONE, f"Evacuated to {target.host_name}.")
        return
    if source.goal != Goal.KEEP:
        stays.order(conn, source, Goal.KEEP)
    staging.discard(conn, migration.uuid)
    migrations.advance(conn, migration, Status.VERIFYING)
    why = f"{target.host_name} holds it. {source.host_name} keeps its claim until a confirm or revert."
    servers.move(conn, server, Phase.VERIFYING, why, timeout=conf.resize_confirm_window or None)


def _complete_live(move: _Move) -> None:
    conn, target = move.conn, move.target
    holdings.establish(conn, target)
    holdings.make_home(conn, move.server, target.uuid)
    stays.order(conn, target, Goal.RUN)
    usage.follow(conn, move.server, target)
    _finish(move, Status.COMPLETED, f"Migrated live to {target.host_name}.")


def _finish(move: _Move, status: Status, why: str) -> None:
    migrations.close(move.conn, move.server, move.migration, status)
    holdings.withdraw(move.conn, move.server, move.source.uuid)
    servers.rest(move.conn, move.server, why)


def _fail(move: _Move, why: str) -> None:
    migrations.close(move.conn, move.server, move.migration, Status.ERROR, why)
    actions.end(move.conn, move.server.uuid, why)
    _fall_back(move, f"The {move.migration.kind} failed, so it stays where it was. {why}", "warning")


def _fall_back(move: _Move, why: str, level: events.Level = "info") -> None:
    conn, conf, server, _, source, target = move
    holdings.make_home(conn, server, source.uuid)
    holdings.withdraw(conn, server, target.uuid)
    usage.follow(conn, server, source)
    if source.goal in (*RUNNING, Goal.STOP):  # It was never disturbed.
        servers.rest(conn, server, why, level=level)
        return
    if not (move.is_guest and target.goal in RUNNING):
        stays.order(conn, source, for_power(server.wants_running))
    if fencing.why_off(conn, source.host_uuid):
        servers.move(conn, server, Phase.ERROR, f"{why} That host is off.")
    else:
        servers.move(conn, server, Phase.REVERTING, why, timeout=_step_time(conf), level=level)
