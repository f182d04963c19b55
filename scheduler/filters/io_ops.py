"""Passes hosts that are building fewer than max_io_ops_per_host servers."""

from scheduler.decisions import Request
from scheduler.plugins.limits import CountLimit
from scheduler.snapshot.columns import Amounts, Snapshot


class IoOpsFilter(CountLimit):
    option, things = "max_io_ops_per_host", "builds"

    def counts(self, hosts: Snapshot) -> Amounts:
        return hosts.io_ops

    def grows_with(self, request: Request) -> bool:
        return request.is_server


NAME = "IoOpsFilter"
FILTER = IoOpsFilter
