"""Keeps isolated images on isolated hosts and, by default, everything else off them."""

from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Snapshot


class IsolatedHostsFilter(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        options = self.conf.filter_scheduler
        if request.image_id in options.isolated_images:
            yield Verdict(NAME, hosts.named(options.isolated_hosts), "not among isolated_hosts")
        elif options.restrict_isolated_hosts_to_isolated_images:
            yield Verdict(NAME, ~hosts.named(options.isolated_hosts), "kept for isolated_images")


NAME = "IsolatedHostsFilter"
FILTER = IsolatedHostsFilter
