"""Claims, bindings and quotas follow from a server's stays and nothing else, so each is released once.

The home is claimed in the server's name. Any other stay claims only what those before it do not cover, so a
resize in place holds the larger size.
"""

import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa
from oslo_config import cfg

from accel_agent import bindings
from accel_agent.attachments import Purpose
from compute_api import flavors, quotas, servers, stays
from compute_api.goals import Goal
from compute_api.quotas import Sizes
from compute_api.servers import Phase
from compute_api.tables import stays as stay_table
from rackwright_common.db.columns import Row
from rackwright_common.reconciler import tasks
from scheduler import hosts
from scheduler.decisions import Choice, Request
from scheduler.ledger import claims
from scheduler.ledger.consumers import MOVE_TYPE, SERVER_TYPE, Consumer
from scheduler.ledger.entries import Amounts

_INSERT = stay_table.insert().inline()


class Plan(NamedTuple):
    """A stay that is about to begin."""

    choice: Choice
    flavor: Mapping[str, Any]
    request: Request
    reasoning: Mapping[str, Any]


def begin(
    conn: sa.Connection,
    conf: cfg.ConfigOpts,
    server: Row,
    plan: Plan,
    goal: Goal,
    migration_uuid: str | None = None,
) -> str:
    """The choice must be open. Returns the stay's uuid. Raises QuotaExceeded with nothing written."""
    choice, before = plan.choice, stays.of(conn, server.uuid)
    units = bindings.units_of(conn, choice.devices)
    gpus = _models(choice.allocations, units)
    charged = charge_for(before)
    quotas.require_room(
        conn, conf, server.project_id, charged.at_least(sizes(choice.allocations, gpus)).less(charged)
    )
    row = {
        # An agent that knows nothing of stays names a lease by its server.
        "uuid": str(uuid.uuid4()) if migration_uuid or server.failures else server.uuid,
        "server_uuid": server.uuid,
        "consumer_uuid": migration_uuid or server.uuid,
        "host_uuid": choice.host_uuid,
        "host_name": choice.host_name,
        "zone": choice.zone,
        "flavor": plan.flavor,
        "request": plan.request.model_dump(mode="json", exclude_defaults=True),
        "allocations": choice.allocations,
        "picks": [pick.model_dump(exclude_none=True) for pick in choice.devices],
        "gpus": gpus,
        "reasoning": plan.reasoning,
        "goal": goal,
        "terms": {},
        "wanted": True,
        "version": hosts.announce_work(conn, [choice.host_uuid]),
        "progress": stays.Progress.ORDERED,
        "established": False,
    }
    with _changing(conn, server, before):
        conn.execute(_INSERT, row)
    held = {provider for stay in before for provider in stay.allocations}
    owner = bindings.Owner(
        server.uuid,
        server.project_id,
        plan.flavor["extra_specs"].get(flavors.PROFILE_KEY),
        flavors.loads_images(plan.request),
        Purpose.GUEST if servers.is_guest(server) else Purpose.LEASE,
    )
    bindings.bind(
        conn, conf, owner, [pick for pick in choice.devices if pick.provider_uuid not in held], units
    )
    return str(row["uuid"])


def establish(conn: sa.Connection, stay: Row) -> None:
    stays.change(conn, stay, established=True, progress=stays.Progress.ANSWERED)
    claims.end_build(conn, stay.consumer_uuid, stay.host_uuid)


def make_home(conn: sa.Connection, server: Row, stay_uuid: str) -> None:
    """The server takes the stay's host and size, and the two stays swap their claims."""
    before = stays.of(conn, server.uuid)
    [new], [old] = [stay for stay in before if stay.uuid == stay_uuid], filter(stays.is_home, before)
    if new is not old:
        with _changing(conn, server, before):
            stays.change(conn, old, consumer_uuid=new.consumer_uuid)
            stays.change(conn, new, consumer_uuid=server.uuid)
        shared = "host_uuid", "host_name", "zone", "flavor", "request", "reasoning"
        servers.change(conn, server, **{name: getattr(new, name) for name in shared})


def withdraw(conn: sa.Connection, server: Row, stay_uuid: str | None = None) -> bool:
    """Ask the hosts of this stay, or of all, to let go. Returns False if the server holds nothing."""
    before = stays.of(conn, server.uuid)
    with _changing(conn, server, before):
        for stay in before:
            if stay.wanted and stay_uuid in (None, stay.uuid):
                stays.change(conn, stay, wanted=False, version=hosts.announce_work(conn, [stay.host_uuid]))
                tasks.wake(conn, servers.DEADLINES)
    return bool(before)


def disown(conn: sa.Connection, server: Row, stay: Row) -> None:
    """Withdraw its home, and leave its name free for the next."""
    with _changing(conn, server, stays.of(conn, server.uuid)):
        version = hosts.announce_work(conn, [stay.host_uuid])
        stays.change(conn, stay, wanted=False, version=version, consumer_uuid=str(uuid.uuid4()))
    tasks.wake(conn, servers.DEADLINES)


def end(conn: sa.Connection, server: Row, stay: Row) -> list[Row]:
    """Only when the host has let go, or is known to be off. Returns the stays that are left."""
    before = stays.of(conn, server.uuid)
    with _changing(conn, server, before):
        conn.execute(stay_table.delete().filter_by(uuid=stay.uuid))
    left = [each for each in before if each.uuid != stay.uuid]
    kept = {provider for each in left if each.host_uuid == stay.host_uuid for provider in each.allocations}
    failed_for_good = server.phase == Phase.ERROR and not server.launched_at
    bindings.release(conn, server.uuid, stay.host_uuid, keep=kept or None, keep_failed=failed_for_good)
    tasks.wake(conn, servers.PLACING, servers.QUEUE)
    return left


def sizes(allocations: Amounts, gpus: Mapping[str, int]) -> Sizes:
    return Sizes(1, total(allocations, "VCPU"), total(allocations, "MEMORY_MB"), sum(gpus.values()))


def total(allocations: Amounts, resource_class: str) -> int:
    return sum(held.get(resource_class, 0) for held in allocations.values())


def charge_for(rows: Sequence[Row]) -> Sizes:
    """A project is not charged twice for a move, nor for what a host is slow to let go of."""
    charge = Sizes()
    for stay in rows:
        if stay.wanted:
            charge = charge.at_least(sizes(stay.allocations, stay.gpus))
    return charge


def claims_for(server: Row, rows: Sequence[Row]) -> list[tuple[Consumer, Amounts]]:
    found: list[tuple[Consumer, Amounts]] = []
    covered, present = Counter[tuple[str, str]](), set[str]()
    for stay in sorted(rows, key=lambda stay: (not stays.is_home(stay), not stay.wanted)):
        beyond: dict[str, dict[str, int]] = {}
        for provider, held in stay.allocations.items():
            for name, amount in held.items():
                if (more := amount - covered[provider, name]) > 0:
                    beyond.setdefault(provider, {})[name] = more
                    covered[provider, name] = amount
        consumer = Consumer(
            stay.consumer_uuid,
            server.project_id,
            server.user_id,
            is_server=True,
            consumer_type=SERVER_TYPE if stays.is_home(stay) else MOVE_TYPE,
            host_uuid=stay.host_uuid,
            group_uuid=server.group_uuid if stay.wanted and stay.host_uuid not in present else None,
            building=stay.wanted and not stay.established,
        )
        present.add(stay.host_uuid)
        if beyond:
            found.append((consumer, beyond))
    return found


@contextmanager
def _changing(conn: sa.Connection, server: Row, before: Sequence[Row]) -> Iterator[None]:
    yield
    after = stays.of(conn, server.uuid)
    old, new = claims_for(server, before), claims_for(server, after)
    if old != new:
        leaving = [claim[0].uuid for claim in old if claim not in new]
        claims.replace(conn, leaving, [claim for claim in new if claim not in old])
    quotas.charge(conn, server.project_id, charge_for(after).less(charge_for(before)))


def _models(allocations: Amounts, units: Mapping[str, Row]) -> dict[str, int]:
    found = Counter[str]()
    for provider, held in allocations.items():
        unit = units.get(provider)
        for name, amount in held.items():
            if name in quotas.GPU_CLASSES or (unit and unit.type == "GPU"):
                found[bindings.model_of(unit) if unit else "unknown"] += amount
    return dict(found)
