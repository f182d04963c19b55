"""Flavors that divide the hosts' hardware evenly, so that no device is left without CPUs or memory."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from accel_agent import bindings, profiles
from accel_agent.tables import deployables, devices
from compute_api import flavors
from compute_api.tables import flavors as flavor_table
from rackwright_common.db.columns import Row
from scheduler import host_totals, hosts
from scheduler.ledger import stamps
from scheduler.vocabulary import HOST_CLASSES

_TYPES = "GPU", "FPGA", "AICHIP"
_CPU_COUNTS = 2, 8, 32
_MOST_DISK_GB = 1000
_UNITS = (
    sa.select(
        deployables, *(devices.c[name] for name in ("host_uuid", "type", "vendor_id", "product_id", "facts"))
    )
    .join(devices)
    .where(~deployables.c.retired, ~devices.c.missing, devices.c.type.in_(_TYPES))
)
Share = tuple[float, ...]  # In the order of HOST_CLASSES.


class Suggestion(NamedTuple):
    name: str
    description: str
    vcpus: int
    ram: int
    disk: int
    group: dict[str, str] | None  # Of its device profile, which has the same name.
    hosts: int
    exists: bool = False


class _Kind(NamedTuple):
    resource_class: str
    traits: tuple[str, ...]


def make(conn: sa.Connection) -> list[Suggestion]:
    totals = host_totals.of(conn, [host.uuid for host in hosts.everyone(conn)], "")
    sizes: dict[str, Share] = {
        uuid: tuple(each.resources[name].total - each.resources[name].reserved for name in HOST_CLASSES)
        for uuid, each in totals.items()
        if each.resources["VCPU"].total
    }
    kinds = defaultdict[_Kind, list[Row]](list)
    for unit in conn.execute(_UNITS):
        if unit.host_uuid in sizes:
            kinds[_kind(unit)].append(unit)
    on_host = Counter(unit.host_uuid for units in kinds.values() for unit in units)
    shares = {uuid: tuple(size / count for size in sizes[uuid]) for uuid, count in on_host.items()}
    found: dict[str, Suggestion] = {}
    for kind, units in sorted(kinds.items()):
        for each in _for_devices(kind, units, shares):
            name = f"{each.name}.{units[0].product_id}" if each.name in found else each.name
            found[name] = each._replace(name=name)
    plain = [size for uuid, size in sizes.items() if uuid not in on_host] or list(sizes.values())
    taken = set(conn.scalars(sa.select(flavor_table.c.name)))
    return [each._replace(exists=each.name in taken) for each in (*found.values(), *_for_cpus(plain))]


def create(conn: sa.Connection) -> list[Suggestion]:
    """A flavor or a profile that has the name already is left as it is."""
    stamps.lock(conn)
    suggestions, known = make(conn), {profile.name for profile in profiles.listing(conn, None)}
    for each in (each for each in suggestions if not each.exists):
        sizes = {name: getattr(each, name) for name in ("name", "description", "vcpus", "ram", "disk")}
        flavor = flavors.create(conn, None, sizes | {"ephemeral": 0, "swap": 0, "is_public": True})
        if each.group:
            if each.name not in known:
                profiles.create(conn, each.name, [each.group], each.description[:255], None)
            flavors.set_extra_specs(conn, flavor, {flavors.PROFILE_KEY: each.name})
    return suggestions


def _kind(unit: Row) -> _Kind:
    """The longest trait with its product id names its vGPU type too."""
    model = max((name for name in unit.traits if unit.product_id.upper() in name), key=len, default=None)
    shapes = (name for name in unit.traits if name.startswith("CUSTOM_MIG_"))
    return _Kind(unit.resource_class, tuple(filter(None, (model, *shapes))))


def _for_devices(kind: _Kind, units: Sequence[Row], shares: dict[str, Share]) -> Iterator[Suggestion]:
    counts, model = Counter(unit.host_uuid for unit in units), bindings.model_of(units[0])
    most = max(counts.values())
    # A guest can have one vGPU of most types, and a process can use one MIG slice.
    numbers = [1] if units[0].part else sorted({most, *(2**power for power in range(most.bit_length()))})
    for count in numbers:
        fitting = [shares[uuid] for uuid, has in counts.items() if has >= count]
        group = {f"resources:{kind.resource_class}": str(count)} | {
            f"trait:{name}": "required" for name in kind.traits
        }
        yield Suggestion(
            f"{_slug(model)}.{count}", f"{count} x {model}", *_sized(fitting, count), group, len(fitting)
        )


def _for_cpus(sizes: Sequence[Share]) -> Iterator[Suggestion]:
    for count in _CPU_COUNTS:
        if fitting := [tuple(each / size[0] for each in size) for size in sizes if size[0] >= count]:
            yield Suggestion(f"cpu.{count}", f"{count} CPUs", *_sized(fitting, count), None, len(fitting))


def _sized(shares: Sequence[Share], count: int) -> tuple[int, int, int]:
    """The smallest host sets the size. Half of each disk is left to the host and its images."""
    cpus, ram, disk = (int(min(column) * count) for column in zip(*shares, strict=True))
    return max(cpus, 1), ram // 1024 * 1024 or max(ram, 1), min(disk // 2, _MOST_DISK_GB)


def _slug(model: str) -> str:
    """pci.ids writes "GH100 [H100 SXM5 80GB]"."""
    words = re.sub(r"^[^\[]*\[([^\]]+)\]", r"\1", model).lower().removeprefix("nvidia ")
    return re.sub(r"[^a-z0-9]+", "-", words).strip("-")[:60]
