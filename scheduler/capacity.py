"""Turning what a host reports about itself into inventories and traits."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run
from scheduler import hosts
from scheduler.ledger import inventories, stamps
from scheduler.ledger.inventories import Inventory
from scheduler.ledger.providers import Keeper
from scheduler.snapshot.catalog import smallest
from scheduler.tables import aggregates, provider_aggregates, providers
from scheduler.tables import inventories as inventory_table
from scheduler.vocabulary import STANDARD_TRAITS

# Each class's ratio, and the filter that lets aggregates override it.
_RATIOS = {
    "VCPU": ("cpu_allocation_ratio", "AggregateCoreFilter"),
    "MEMORY_MB": ("ram_allocation_ratio", "AggregateRamFilter"),
    "DISK_GB": ("disk_allocation_ratio", "AggregateDiskFilter"),
}
_METADATA = sa.select(provider_aggregates.c.provider_uuid, aggregates.c.properties).join(
    aggregates, aggregates.c.uuid == provider_aggregates.c.aggregate_uuid
)


def record(conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, totals: Mapping[str, int]) -> None:
    """`totals` has VCPU, MEMORY_MB and DISK_GB."""
    stamps.lock(conn)
    mine = conn.execute(_METADATA.where(provider_aggregates.c.provider_uuid == host_uuid))
    terms = _terms(conf, [row.properties for row in mine])
    wanted = {name: Inventory(total, total, *terms[name]) for name, total in totals.items()}
    if inventories.report(conn, host_uuid, wanted):
        offers = ", ".join(
            f"{each.capacity} {name}" for name, each in inventories.of(conn, host_uuid).items()
        )
        events.record(conn, hosts.subject(hosts.get(conn, host_uuid)), "capacity", f"Offers {offers}.")


def follow_aggregates(conn: sa.Connection, conf: cfg.ConfigOpts, changed: Iterable[Row]) -> None:
    """An aggregate's ratio goes into the ledger, so that candidates and claims obey it as decisions do."""
    if any(name in conf.filter_scheduler.enabled_filters for _, name in _RATIOS.values()):
        for provider in changed:
            if provider.keeper == Keeper.HOST:
                _apply_terms(conn, conf, provider.uuid)


def cpu_traits(architecture: str, flags: Iterable[str]) -> set[str]:
    family = {"x86_64": "X86", "aarch64": "AARCH64"}.get(architecture)
    spelled = (flag.upper().replace("SSE4_", "SSE4").replace("AVX512_", "AVX512") for flag in flags)
    candidates = {f"HW_ARCH_{architecture.upper()}", *(f"HW_CPU_{family}_{flag}" for flag in spelled)}
    return candidates & STANDARD_TRAITS


def _terms(conf: cfg.ConfigOpts, metadata: list[dict[str, str]]) -> dict[str, tuple[int, float]]:
    """What a host keeps of each class, and how many times over the rest is promised."""
    reserved = conf.reserved_host_cpus, conf.reserved_host_memory_mb, -(-conf.reserved_host_disk_mb // 1024)
    terms = {}
    for kept, (name, (option, switch)) in zip(reserved, _RATIOS.items(), strict=True):
        overrides = [
            each[option]
            for each in metadata
            if option in each and switch in conf.filter_scheduler.enabled_filters
        ]
        terms[name] = kept, max(0.0, smallest(overrides, conf[option]))
    return terms


def _apply_terms(conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str) -> None:
    held = inventories.of(conn, host_uuid)
    record(conn, conf, host_uuid, {name: held[name].total for name in _RATIOS if name in held})


def _apply_options(run: Run) -> Outcome:
    """Hosts report only when their hardware changes, so new options must reach the ledger from here."""
    conf, metadata = run.runtime.conf, dict[str, list[dict[str, str]]]()
    reported = sa.select(inventory_table).join(providers).where(providers.c.keeper == Keeper.HOST)
    reported = reported.where(~inventory_table.c.edited, inventory_table.c.resource_class.in_(_RATIOS))
    with run.runtime.db.read() as conn:
        for uuid, properties in conn.execute(_METADATA):
            metadata.setdefault(uuid, []).append(properties)
        outdated = {
            row.provider_uuid
            for row in conn.execute(reported)
            if (row.reserved, row.allocation_ratio)
            != _terms(conf, metadata.get(row.provider_uuid, []))[row.resource_class]
        }
    for host_uuid in outdated:
        with run.write() as conn:
            stamps.lock(conn)
            _apply_terms(conn, conf, host_uuid)
    return Done()


RECONCILER = Reconciler("scheduler.capacity", _apply_options, at_start=True)
