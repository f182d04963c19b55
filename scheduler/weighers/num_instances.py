"""Prefers hosts with more workloads or, with a negative multiplier, with fewer."""

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Snapshot


class NumInstancesWeigher(Weigher):
    option = "num_instances_weight_multiplier"

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        return hosts.instances


NAME = "num_instances"
WEIGHER = NumInstancesWeigher
