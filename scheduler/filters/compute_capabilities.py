"""Matches extra specs such as `capabilities:cpu_info:arch` against a host's attributes and stats."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import extra_specs
from scheduler.plugins.host_state import REPORTED, VALUES, HostState
from scheduler.snapshot.columns import Snapshot


class ComputeCapabilitiesFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        for key, requirement in request.extra_specs.items():
            scope, *path = key.split(":")
            if path and scope != extra_specs.CAPABILITIES:
                continue
            test = functools.partial(_meets, path or [key], requirement, bool(path))
            name, lacking = (path or [key])[0], f"not matching {key} {requirement}"
            if name in VALUES and name not in REPORTED:
                yield Verdict(NAME, functools.partial(self._ask, hosts, name, test), lacking)
            else:
                yield Verdict(NAME, hosts.by_capabilities((key, requirement), test), lacking)

    def _ask(self, hosts: Snapshot, name: str, test: Callable[[dict[str, Any]], bool], row: int) -> bool:
        host = HostState(hosts, row, self.conf.filter_scheduler.build_failure_penalty_time)
        return test({name: getattr(host, name)})


def _meets(path: Sequence[str], requirement: str, scoped: bool, attributes: dict[str, Any]) -> bool:
    """A key without the scope counts only where the host has it, since it may be meant for another filter."""
    value: Any = attributes.get("stats", {}) | attributes
    if not scoped and path[0] not in value and path[0] not in VALUES:
        return True
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value is not None and extra_specs.matches(str(value), requirement)


NAME = "ComputeCapabilitiesFilter"
FILTER = ComputeCapabilitiesFilter
