"""One host under the names that Nova's HostState gives its attributes, for tests that go host by host."""

import functools
import json
from collections.abc import Sequence
from typing import Any

from scheduler.ledger.consumers import Consumer
from scheduler.snapshot.catalog import Aggregate
from scheduler.snapshot.columns import Snapshot

# Those that a host reports, which rarely change.
REPORTED = ("cpu_info", "hypervisor_type", "hypervisor_version", "supported_instances", "stats")


_parsed = functools.lru_cache(1024)(json.loads)


class HostState:
    def __init__(self, hosts: Snapshot, row: int, failure_seconds: float) -> None:
        self._hosts, self._row, self._tree = hosts, row, hosts.trees[row]
        self._failure_seconds = failure_seconds

    def __getattr__(self, name: str) -> Any:
        if name not in REPORTED:
            raise AttributeError(f"A host has no {name}.")
        reported = _parsed(self._tree.agent.capabilities) if self._tree.agent else {}
        return reported.get(name, {} if name == "stats" else None)

    def __repr__(self) -> str:
        return f"HostState({self.host})"

    @property
    def host(self) -> str:
        return self._tree.name

    nodename = hypervisor_hostname = host

    @property
    def uuid(self) -> str:
        return self._tree.uuid

    @property
    def host_ip(self) -> str | None:
        return self._tree.agent.address if self._tree.agent else None

    @property
    def service(self) -> dict[str, Any]:
        return {"host": self.host, "disabled": not self._hosts.enabled[self._row]}

    @property
    def aggregates(self) -> Sequence[Aggregate]:
        return self._hosts.aggregates_of(self._tree.layout)

    @property
    def traits(self) -> frozenset[str]:
        return self._tree.layout.traits[0]

    @property
    def instances(self) -> dict[str, Consumer]:
        """This asks the database."""
        return {consumer.uuid: consumer for consumer in self._hosts.census.on_host(self.uuid)}

    @property
    def num_instances(self) -> int:
        return self._tree.consumers

    @property
    def num_io_ops(self) -> int:
        return self._tree.building

    @property
    def failed_builds(self) -> int:
        agent = self._tree.agent
        return (
            agent.failed_builds if agent and agent.failed_at > self._hosts.now - self._failure_seconds else 0
        )

    @property
    def vcpus_total(self) -> int:
        return self._total("VCPU")

    @property
    def vcpus_used(self) -> int:
        return self._taken("VCPU")

    @property
    def total_usable_ram_mb(self) -> int:
        return self._total("MEMORY_MB")

    @property
    def free_ram_mb(self) -> int:
        return self._total("MEMORY_MB") - self._taken("MEMORY_MB")

    @property
    def total_usable_disk_gb(self) -> int:
        return self._total("DISK_GB")

    @property
    def disk_mb_used(self) -> int:
        return self._taken("DISK_GB") * 1024

    @property
    def free_disk_mb(self) -> int:
        return self._total("DISK_GB") * 1024 - self.disk_mb_used

    @property
    def cpu_allocation_ratio(self) -> float | None:
        return self._ratio("VCPU")

    @property
    def ram_allocation_ratio(self) -> float | None:
        return self._ratio("MEMORY_MB")

    @property
    def disk_allocation_ratio(self) -> float | None:
        return self._ratio("DISK_GB")

    def _total(self, name: str) -> int:
        return int(self._hosts.total(name)[self._row])

    def _taken(self, name: str) -> int:
        return int(self._hosts.taken(name)[self._row])

    def _ratio(self, name: str) -> float | None:
        pools = self._tree.layout.pools.get(name)
        return self._tree.inventories[pools[0].slots[0]].allocation_ratio if pools else None


# The ones that hints and extra specs may read.
VALUES = frozenset(
    {name for name, value in vars(HostState).items() if isinstance(value, property)}
    - {"aggregates", "instances", "traits"}
).union(REPORTED)
