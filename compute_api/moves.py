"""Beginning a move. It is scheduled while the caller waits, so a refusal comes back with its reason."""

import math
import uuid
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from compute_api import (
    actions,
    builds,
    fencing,
    flavors,
    guests,
    holdings,
    in_place,
    migrations,
    move_steps,
    queueing,
    servers,
    stays,
)
from compute_api.goals import Goal
from compute_api.migrations import Kind, Status
from compute_api.quotas import Sizes
from compute_api.servers import Phase
from rackwright_common import events
from rackwright_common.auth.caller import Caller
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, NotFound, Unavailable
from rackwright_common.runtime import Runtime
from scheduler import hosts, rpc
from scheduler.decisions import Choice, Decision, Request
from scheduler.ledger import claims, groups, stamps
from scheduler.plugins.enabled import Enabled

_ROUNDS = 5
_VERBS = {Kind.RESIZE: "resize", Kind.COLD: "migrate", Kind.LIVE: "live-migrate", Kind.EVACUATION: "evacuate"}
_ACTIONS = _VERBS | {Kind.LIVE: "live-migration"}
_ORIGINS = {
    Kind.LIVE: (Phase.ACTIVE,),
    Kind.EVACUATION: (Phase.ACTIVE, Phase.STOPPED, *servers.AWAITING_HOME),
}
# All else in a request comes from the flavor, or was only for the one operation.
_LASTING = "zone", "project_id", "group_uuid", "hints", "image_id", "image_properties"


class Wish(NamedTuple):
    kind: Kind
    by: Caller
    host: str | None = None
    flavor: Mapping[str, Any] | None = None


class _Outset(NamedTuple):
    server: Row
    home: Row
    flavor: Mapping[str, Any]
    request: Request  # As it will be stored.
    ask: Request

    @property
    def premises(self) -> tuple[object, ...]:
        """A decision holds only while these do."""
        return self.home.uuid, self.request, self.ask.ignored_members


def begin(runtime: Runtime, server_uuid: str, project_id: str | None, wish: Wish) -> None:
    conf = runtime.conf
    for _ in range(_ROUNDS):
        with runtime.db.read() as conn:
            outset = _outset(conn, runtime, servers.get(conn, server_uuid, project_id), wish)
        decision, growth = _decide(runtime, outset, wish)
        with runtime.db.write() as conn:
            stamps.lock(conn)
            now = _outset(conn, runtime, servers.get(conn, server_uuid, project_id), wish)
            if now.premises != outset.premises:
                continue
            if not decision.placements:
                _record_refusal(conn, now, wish, decision)
                break
            for choice in (*decision.placements, *decision.alternates):
                if claims.is_open(conn, choice, now.server.group_uuid, now.ask.ignored_members):
                    _start(conn, conf, now, wish, growth.whole(choice) if growth else choice, decision)
                    return
    else:
        raise Unavailable("Each host that was chosen changed before it could be claimed. Try again.")
    raise Invalid(
        f"Cannot {_VERBS[wish.kind]} the server {now.server.name}. {decision.explanation.summary}",
        code="no_valid_host",
    )


def _outset(conn: sa.Connection, runtime: Runtime, server: Row, wish: Wish) -> _Outset:
    verb = _VERBS[wish.kind]
    servers.require_phase(server, verb, *_ORIGINS.get(wish.kind, (Phase.ACTIVE, Phase.STOPPED)))
    own = stays.of(conn, server.uuid)
    if (home := stays.home_among(own)) is None:
        raise Conflict(f"Cannot {verb} the server {server.name}: it was never built. Delete it.")
    if why := _obstacle(conn, runtime.conf, server, own, home, wish.kind):
        raise Conflict(f"Cannot {verb} the server {server.name}: {why}")
    flavor = server.flavor
    request = Request.model_validate(server.request | {"host": None, "consumer_uuid": None})
    if wish.flavor:
        flavor, request = _resized(conn, runtime, server, request, wish.flavor)
    ignored = {stay.consumer_uuid for stay in own}
    if wish.kind == Kind.EVACUATION and server.group_uuid:
        # Or no member of an affinity group could go first.
        members = groups.members(conn, server.group_uuid)
        ignored |= {member for member, host in members.items() if host == home.host_uuid}
    only_now = {
        "host": _target(conn, home, wish.host),
        "excluded_hosts": frozenset([home.host_name]),
        "ignored_members": frozenset(ignored),
        "earmarked": queueing.Earmarks(conn).ahead_of((0, math.inf)) if wish.flavor else frozenset(),
    }
    return _Outset(server, home, flavor, request, request.model_copy(update=only_now))


def _obstacle(
    conn: sa.Connection, conf: cfg.ConfigOpts, server: Row, own: list[Row], home: Row, kind: Kind
) -> str | None:
    if kind == Kind.EVACUATION:
        return _obstacle_to_evacuation(conn, server, own, home)
    if why := stays.why_unable(conn, home, is_guest=servers.is_guest(server)):
        return why
    if kind != Kind.LIVE:
        return None
    if not servers.is_guest(server):
        return "it is a lease, and Rackwright does not run its job. A cold migration moves the lease alone."
    if addresses := stays.device_addresses(home):
        return (
            f"devices are passed through to it ({', '.join(addresses)}), and their state cannot be copied. "
            "Migrate it cold."
        )
    return None if conf.libvirt.live_migration_uri else "[libvirt] live_migration_uri is not set."


def _obstacle_to_evacuation(conn: sa.Connection, server: Row, own: list[Row], home: Row) -> str | None:
    for stay in own:
        may_run = stay is home or (servers.is_guest(server) and move_steps.may_run(stay))
        if may_run and not fencing.why_off(conn, stay.host_uuid):
            return (
                f"{stay.host_name} may still be running it. Power that host off through its BMC or, "
                "once you have fenced it yourself, say so: "
                f"openstack compute service set --down {stay.host_name} nova-compute"
            )
    if servers.is_guest(server) and not guests.stored_image(conn, guests.get(conn, server.uuid)):
        return (
            f"its disk would be made again from the image {server.image_id}, which has been deleted. "
            "Upload the same file again, under any name."
        )
    return None


def _target(conn: sa.Connection, home: Row, name: str | None) -> str | None:
    try:
        host = hosts.get(conn, name) if name else None
    except NotFound as error:
        raise Invalid(f"host: {error.message}") from None
    if host and host.uuid == home.host_uuid:
        raise Invalid(f"host: the server is already on {host.name}.")
    return host.name if host else None


def _resized(
    conn: sa.Connection, runtime: Runtime, server: Row, old: Request, flavor: Mapping[str, Any]
) -> tuple[Mapping[str, Any], Request]:
    if all(server.flavor[key] == value for key, value in flavor.items()):
        raise Invalid(f"resize.flavorRef: the server already has the flavor {flavor['name']}.")
    if servers.is_guest(server):
        flavor = guests.sized(flavor, guests.get(conn, server.uuid).image, server.flavor["root_gb"])
        # Its disk may by now boot in no other way.
        flavor = {**flavor, "keeps_uefi": server.flavor.get("keeps_uefi") or Sizes.of(old).gpus > 0}
    request = flavors.request_for(conn, flavor, is_guest=servers.is_guest(server))
    request = request.model_copy(update={name: getattr(old, name) for name in _LASTING})
    return flavor, runtime.part(Enabled).with_hints(conn, request, {})


def _decide(runtime: Runtime, outset: _Outset, wish: Wish) -> tuple[Decision, in_place.Growth | None]:
    """A resize stays where it is if it can, which spares a disk the journey and a lease its job."""
    if not (wish.flavor and runtime.conf.allow_resize_to_same_host):
        return rpc.decide(runtime, [outset.ask])[0], None
    growth = in_place.Growth(outset.home, outset.ask)
    if (here := rpc.decide(runtime, [growth.request])[0]).placements:
        return _saying(here, "It fits where it is."), growth
    elsewhere = rpc.decide(runtime, [outset.ask])[0]
    if not elsewhere.placements and here.explanation.steps:
        lack = str(here.explanation.steps[-1]).partition(" ")[2]
        why = f"{elsewhere.explanation.summary} Its own host, for what would be added: {lack}."
        elsewhere = _saying(elsewhere, why)
    return elsewhere, None


def _saying(decision: Decision, summary: str) -> Decision:
    return decision.model_copy(update={"explanation": decision.explanation.saying(summary)})


def _fields(outset: _Outset, wish: Wish) -> dict[str, Any]:
    return {
        "uuid": str(uuid.uuid4()),
        "server_uuid": outset.server.uuid,
        "kind": wish.kind,
        "source_stay": outset.home.uuid,
        "source_host": outset.home.host_name,
        "old_flavor_id": outset.server.flavor["id"],
        "new_flavor_id": outset.flavor["id"],
        "project_id": wish.by.project_id,
        "user_id": wish.by.user_id,
    }


def _record_refusal(conn: sa.Connection, outset: _Outset, wish: Wish, decision: Decision) -> None:
    server, why = outset.server, decision.explanation.summary
    migrations.create(conn, _fields(outset, wish) | {"status": Status.ERROR, "reason": events.storable(why)})
    actions.begin(conn, [server.uuid], _ACTIONS[wish.kind], wish.by, refusal=why)
    said = f"Cannot {_VERBS[wish.kind]} it. {why} {decision.explanation.nearest_miss or ''}"
    events.record(conn, servers.subject(server), "move_refused", said.rstrip(), "warning")


def _start(
    conn: sa.Connection, conf: cfg.ConfigOpts, outset: _Outset, wish: Wish, choice: Choice, decision: Decision
) -> None:
    server, fields = outset.server, _fields(outset, wish)
    if server.migration_uuid:  # A live one that its hosts never finished.
        stuck = migrations.get(conn, server.migration_uuid)
        migrations.close(conn, server, stuck, Status.ERROR, "The server was evacuated.")
        holdings.withdraw(conn, server, stuck.target_stay)
    plan = holdings.Plan(
        choice, outset.flavor, outset.request, builds.reasoning(decision.explanation, choice)
    )
    target = holdings.begin(conn, conf, server, plan, Goal.AWAIT, fields["uuid"])
    fields |= {"status": Status.LEAVING, "target_stay": target, "target_host": choice.host_name}
    actions.end(conn, server.uuid, "The server was evacuated meanwhile.")
    actions.begin(conn, [server.uuid], _ACTIONS[wish.kind], wish.by)
    move_steps.begin(conn, conf, server, migrations.create(conn, fields), decision.explanation.of(choice))
