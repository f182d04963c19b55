"""One seeded fleet, written straight into Rackwright's database or Placement's."""

import random
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

HOSTS_PER_RACK = 40
HOST_TRAITS = ("HW_ARCH_X86_64", "HW_CPU_X86_AESNI", "HW_CPU_X86_AVX", "HW_CPU_X86_AVX2", "HW_CPU_X86_SSE42")


class Provider(NamedTuple):
    number: int
    uuid: str
    root: "Provider | None"
    totals: dict[str, int]
    used: dict[str, int]  # By one consumer, which has the provider's uuid.
    traits: Sequence[str] = ()
    rack: int = 0


def generate(hosts: int, gpus: int) -> list[Provider]:
    """Hosts differ in size and load. Their GPUs are free."""
    rng, fleet = random.Random(hosts), list[Provider]()

    def new_uuid() -> str:
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))

    for host in range(hosts):
        totals = {
            "VCPU": rng.choice((64, 96, 128)),
            "MEMORY_MB": rng.choice((256, 512, 1024)) * 1024 - rng.randrange(2000),
            "DISK_GB": rng.choice((1788, 3576)),
        }
        used = {name: rng.randint(1, total // 2) for name, total in totals.items()}
        root = Provider(
            len(fleet) + 1, new_uuid(), None, totals, used, HOST_TRAITS, host // HOSTS_PER_RACK + 1
        )
        fleet.append(root)
        for _ in range(gpus):
            fleet.append(Provider(len(fleet) + 1, new_uuid(), root, {"PGPU": 1}, {}, ("OWNER_CYBORG",)))
    return fleet


def into_rackwright(database: Any, fleet: Sequence[Provider]) -> None:
    roots = [each for each in fleet if not each.root]
    with database.transaction():
        [[stamp]] = database.execute("UPDATE ledger_counter SET count = count + 1 RETURNING count")
        _copy(
            database,
            "resource_providers (uuid, name, generation, parent_uuid, root_uuid)",
            ((p.uuid, f"p{p.number}", 1, p.root and p.root.uuid, (p.root or p).uuid) for p in fleet),
        )
        _copy(
            database,
            "root_stamps (root_uuid, stamp, revision, consumers)",
            ((p.uuid, stamp, stamp, 1) for p in roots),
        )
        _copy(
            database,
            "inventories (provider_uuid, resource_class, total, max_unit, reserved, allocation_ratio, used)",
            ((p.uuid, name, total, total, 0, 1, p.used.get(name, 0)) for p, name, total in _offers(fleet)),
        )
        _copy(
            database, "provider_traits (provider_uuid, trait)", ((p.uuid, t) for p in fleet for t in p.traits)
        )
        _copy(database, "provider_aggregates", ((p.uuid, str(uuid.UUID(int=p.rack))) for p in roots))
        _copy(
            database,
            "consumers (uuid, project_id, user_id, is_server, host_uuid)",
            ((p.uuid, "p", "u", False, p.uuid) for p in roots),
        )
        _copy(database, "allocations", ((p.uuid, p.uuid, *held) for p in roots for held in p.used.items()))
    database.execute("VACUUM ANALYZE")


def into_placement(database: Any, fleet: Sequence[Provider]) -> None:
    roots = [each for each in fleet if not each.root]
    classes, traits = (
        dict(database.execute(f"SELECT name, id FROM {t}").fetchall()) for t in ("resource_classes", "traits")
    )
    with database.transaction():
        _copy(
            database,
            "resource_providers (id, uuid, name, generation, parent_provider_id, root_provider_id)",
            (
                (p.number, p.uuid, f"p{p.number}", 1, p.root and p.root.number, (p.root or p).number)
                for p in fleet
            ),
        )
        _copy(
            database,
            "inventories (resource_provider_id, resource_class_id, total, max_unit, reserved, min_unit, "
            "step_size, allocation_ratio)",
            ((p.number, classes[name], total, total, 0, 1, 1, 1) for p, name, total in _offers(fleet)),
        )
        _copy(
            database,
            "resource_provider_traits (resource_provider_id, trait_id)",
            ((p.number, traits[trait]) for p in fleet for trait in p.traits),
        )
        _copy(
            database, "placement_aggregates (id, uuid)", {(p.rack, str(uuid.UUID(int=p.rack))) for p in roots}
        )
        _copy(
            database,
            "resource_provider_aggregates (resource_provider_id, aggregate_id)",
            ((p.number, p.rack) for p in roots),
        )
        owner = [
            database.execute(
                f"INSERT INTO {table} (external_id) VALUES ('{table[0]}') RETURNING id"
            ).fetchone()[0]
            for table in ("projects", "users")
        ]
        _copy(
            database,
            "consumers (uuid, project_id, user_id, generation)",
            ((p.uuid, *owner, 1) for p in roots),
        )
        _copy(
            database,
            "allocations (consumer_id, resource_provider_id, resource_class_id, used)",
            ((p.uuid, p.number, classes[name], used) for p in roots for name, used in p.used.items()),
        )
    database.execute("VACUUM ANALYZE")


def multiply(database: Any, times: int) -> None:
    """Copy the hosts that have joined, with their nodes and devices, under new names and ids."""
    tables = "resource_providers root_stamps inventories provider_traits hosts heartbeats nodes"
    for table in (*tables.split(), "accelerator_devices", "deployables"):
        names = [column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        values = ", ".join(map(_in_a_copy, names))
        database.execute(
            f"INSERT INTO {table} SELECT {values} FROM {table}, generate_series(1, {times - 1}) n"
        )
    database.execute("VACUUM ANALYZE")


def _in_a_copy(column: str) -> str:
    if column.endswith("uuid"):
        return f"md5({column} || n)::uuid::text"
    if column in ("id", "device_id"):
        return f"{column} + n * 1000000"
    return "name || '-' || n" if column == "name" else f'"{column}"'


def _offers(fleet: Sequence[Provider]) -> Iterator[tuple[Provider, str, int]]:
    return ((provider, name, total) for provider in fleet for name, total in provider.totals.items())


def _copy(database: Any, target: str, rows: Iterable[Sequence[object]]) -> None:
    with database.cursor().copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
