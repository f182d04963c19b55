"""Turning what a host reports about itself into inventories and traits."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import events
from rackwright_common.reconciler.handlers import Done, Outcome, Reconciler, Run
from scheduler import hosts
from scheduler.ledger import providers, stamps
from scheduler.ledger.providers import Inventory
from scheduler.tables import hosts as host_table
from scheduler.tables import inventories
from scheduler.vocabulary import STANDARD_TRAITS


def record(conn: sa.Connection, conf: cfg.ConfigOpts, host_uuid: str, totals: Mapping[str, int]) -> None:
    """`totals` has VCPU, MEMORY_MB and DISK_GB."""
    terms = _terms(conf)
    wanted = {name: Inventory(total, total, *terms[name]) for name, total in totals.items()}
    if providers.set_inventories(conn, host_uuid, wanted):
        offers = ", ".join(f"{inventory.capacity} {name}" for name, inventory in wanted.items())
        events.record(conn, hosts.subject(hosts.get(conn, host_uuid)), "capacity", f"Offers {offers}.")


def cpu_traits(architecture: str, flags: Iterable[str]) -> set[str]:
    family = {"x86_64": "X86", "aarch64": "AARCH64"}.get(architecture)
    spelled = (flag.upper().replace("SSE4_", "SSE4").replace("AVX512_", "AVX512") for flag in flags)
    candidates = {f"HW_ARCH_{architecture.upper()}", *(f"HW_CPU_{family}_{flag}" for flag in spelled)}
    return candidates & STANDARD_TRAITS


def _terms(conf: cfg.ConfigOpts) -> dict[str, tuple[int, float]]:
    """What each host keeps of a class, and how many times over the rest is promised."""
    return {
        "VCPU": (conf.reserved_host_cpus, conf.cpu_allocation_ratio),
        "MEMORY_MB": (conf.reserved_host_memory_mb, conf.ram_allocation_ratio),
        "DISK_GB": (-(-conf.reserved_host_disk_mb // 1024), conf.disk_allocation_ratio),
    }


def _apply_options(run: Run) -> Outcome:
    """Hosts report only when their hardware changes, so new options must reach the ledger from here."""
    conf = run.runtime.conf
    differs = sa.or_(
        *(
            (inventories.c.resource_class == name)
            & ((inventories.c.reserved != reserved) | (inventories.c.allocation_ratio != ratio))
            for name, (reserved, ratio) in _terms(conf).items()
        )
    )
    query = sa.select(host_table.c.uuid).join(inventories, inventories.c.provider_uuid == host_table.c.uuid)
    with run.runtime.db.read() as conn:
        outdated = list(conn.scalars(query.where(differs).distinct()))
    for host_uuid in outdated:
        with run.write() as conn:
            stamps.lock(conn)
            held = providers.inventories_of(conn, host_uuid)
            record(conn, conf, host_uuid, {name: inventory.total for name, inventory in held.items()})
    return Done()


RECONCILER = Reconciler("scheduler.capacity", _apply_options, at_start=True)
