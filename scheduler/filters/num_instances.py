"""Passes hosts with fewer than max_instances_per_host workloads."""

from scheduler.plugins.limits import CountLimit
from scheduler.snapshot.columns import Amounts, Snapshot


class NumInstancesFilter(CountLimit):
    option, things = "max_instances_per_host", "workloads"

    def counts(self, hosts: Snapshot) -> Amounts:
        return hosts.instances


NAME = "NumInstancesFilter"
FILTER = NumInstancesFilter
