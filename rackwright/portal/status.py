"""The site in a few numbers: what there is, what is free, and what needs a person."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import sqlalchemy as sa

from compute_api import servers
from rackwright.portal import fleet
from scheduler import host_totals
from scheduler.vocabulary import HOST_CLASSES

_MOST_TROUBLES = 100


@dataclass
class Share:
    total: int = 0
    free: int = 0  # On hosts that take work.


@dataclass
class Zone:
    name: str
    hosts: int = 0
    resources: dict[str, Share] = field(default_factory=lambda: {name: Share() for name in HOST_CLASSES})


@dataclass
class GpuPool:
    zone: str
    resource_class: str
    model: str
    trait: str | None  # With which to ask for this model.
    total: int = 0
    free: int = 0
    held: int = 0


@dataclass
class Concern:
    machine: str
    kind: str
    message: str


@dataclass
class Status:
    machines: dict[str, int]  # By condition.
    servers: dict[str, int]  # By phase.
    zones: list[Zone]
    gpus: list[GpuPool]
    attention: list[Concern]
    attention_total: int


def read(conn: sa.Connection, machines: list[fleet.Machine]) -> Status:
    concerns = [
        Concern(each.name, trouble.kind, trouble.message) for each in machines for trouble in each.troubles
    ]
    concerns.sort(key=lambda concern: concern.kind == "drift")
    return Status(
        dict(Counter(each.condition for each in machines)),
        servers.count_by_phase(conn),
        _zones(conn, [each for each in machines if each.host]),
        _pools(machines),
        concerns[:_MOST_TROUBLES],
        len(concerns),
    )


def _zones(conn: sa.Connection, machines: list[fleet.Machine]) -> list[Zone]:
    zones, amounts = dict[str, Zone](), defaultdict(list)
    for name, resource_class, capacity, free in host_totals.of_roots(conn, HOST_CLASSES):
        amounts[name].append((resource_class, capacity, free))
    for machine in machines:
        zone = zones.setdefault(machine.zone or "", Zone(machine.zone or ""))
        zone.hosts += 1
        for resource_class, capacity, free in amounts[machine.host or ""]:
            zone.resources[resource_class].total += capacity
            zone.resources[resource_class].free += free * machine.takes_work
    return [zones[name] for name in sorted(zones)]


def _pools(machines: list[fleet.Machine]) -> list[GpuPool]:
    pools: dict[tuple[str, str, str], GpuPool] = {}
    for machine in machines:
        for gpus in machine.gpus:
            key = gpus.ids, machine.zone or "", gpus.resource_class
            pool = pools.setdefault(key, GpuPool(*key[1:], gpus.model, gpus.trait))
            pool.total += gpus.total
            pool.free += gpus.free
            pool.held += gpus.held
    return [pools[key] for key in sorted(pools)]
