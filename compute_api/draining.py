"""One pass at emptying a host. All that it needs to remember is in the record of moves."""

from datetime import datetime
from typing import NamedTuple

from compute_api import migrations, move_steps, moves, servers, stays
from compute_api.migrations import Kind, Status
from compute_api.servers import Phase
from rackwright_common.auth.caller import Caller
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound
from rackwright_common.runtime import Runtime
from scheduler.ledger import consumers, stamps

_RETRY_SECONDS = 15.0  # Room may come. Each refusal is recorded, so the pauses grow.
_MOST_MOVES = 2  # Of one server. A cold one that fails restarts its guest.
_MOVING = {Phase.MIGRATING: "moving live", Phase.RESIZING: "moving cold"}
_REFUSALS = (Invalid, NotFound, Conflict)


class Terms(NamedTuple):
    began: datetime
    cold: bool  # Guests that cannot move live may be restarted.
    parallel: int
    by: Caller
    cold_flag: str = "--cold"  # How the user would ask for that.


class Holdout(NamedTuple):
    id: str
    name: str | None
    why: str


def advance(runtime: Runtime, host: Row, terms: Terms) -> list[Holdout]:
    """Returns the servers that are left or, once there are none, the other claims on the host."""
    with runtime.db.read() as conn:
        now, history = clock.now(conn), migrations.away_from(conn, host.name, terms.began)
        here = [each.uuid for each in stays.servers_on(conn, [host.uuid]).get(host.uuid, ())]
        # A server whose cold move is under way already has its home on the target.
        leaving = [move.server_uuid for move in history if move.status in migrations.OPEN]
        found = [servers.current(conn, uuid) for uuid in dict.fromkeys([*here, *leaving])]
        if not found:
            return [
                Holdout(each.uuid, None, "it has a claim there")
                for each in consumers.on_host(conn, host.uuid)
            ]
    room, left = terms.parallel - sum(server.phase in _MOVING for server in found), []
    for server in found:
        own = [move for move in history if move.server_uuid == server.uuid]
        why = _why_unready(runtime, server, own, terms) or _why_resting(own, terms, now)
        if not why:
            why = _move(runtime, server, terms) if room > 0 else "waiting its turn"
            room -= why in _MOVING.values()
        left.append(Holdout(server.uuid, server.name, why))
    return left


def _why_unready(runtime: Runtime, server: Row, own: list[Row], terms: Terms) -> str | None:
    last_failure = next((move.reason for move in reversed(own) if move.reason), "")
    if server.phase == Phase.VERIFYING:
        is_ours = any(move.uuid == server.migration_uuid and move.kind == Kind.COLD for move in own)
        return (
            _confirm(runtime, server, terms)
            if is_ours
            else "waiting for its user to confirm or revert its resize"
        )
    if server.phase == Phase.REVERTING:
        return f"coming back. {last_failure}".rstrip()
    if server.phase == Phase.ERROR:
        return f"it is in ERROR. {server.fault}"
    if server.phase not in (Phase.ACTIVE, Phase.STOPPED):
        return _MOVING.get(server.phase, "waiting for its build, reboot, start, stop or deletion to end")
    if server.phase == Phase.ACTIVE and not servers.is_guest(server):
        return "waiting for its lease to end"
    if sum(bool(move.target_stay) for move in own) >= _MOST_MOVES:
        return f"its move failed twice. {last_failure}"
    return None


def _why_resting(own: list[Row], terms: Terms, now: datetime) -> str | None:
    if not own or (last := own[-1]).target_stay or last.status != Status.ERROR:
        return None
    pause = min(max(_RETRY_SECONDS, (last.created_at - terms.began).total_seconds()), 600)
    return (
        _refused(last.reason, last.kind, terms) if (now - last.created_at).total_seconds() < pause else None
    )


def _confirm(runtime: Runtime, server: Row, terms: Terms) -> str:
    try:
        with runtime.db.write() as conn:
            stamps.lock(conn)
            if (now := servers.current(conn, server.uuid)).migration_uuid == server.migration_uuid:
                move_steps.confirm(conn, runtime.conf, now, terms.by)
    except _REFUSALS as refusal:
        return refusal.message
    return _MOVING[Phase.RESIZING]


def _move(runtime: Runtime, server: Row, terms: Terms) -> str:
    kinds, why = [Kind.COLD], ""
    if server.phase == Phase.ACTIVE:
        kinds = [Kind.LIVE, Kind.COLD] if terms.cold else [Kind.LIVE]
    for kind in kinds:
        try:
            moves.begin(runtime, server.uuid, None, moves.Wish(kind, terms.by))
        except _REFUSALS as refusal:
            why = _refused(refusal.message.partition(f"{server.name}. ")[2] or refusal.message, kind, terms)
        else:
            return _MOVING[Phase.MIGRATING if kind == Kind.LIVE else Phase.RESIZING]
    return why


def _refused(reason: str, kind: str, terms: Terms) -> str:
    cold_could_help = kind == Kind.LIVE and "its host " not in reason
    return f"{reason} ({terms.cold_flag} would restart it elsewhere.)" if cold_could_help else reason
