"""Prefers hosts with more free CPUs. Unlike memory and disk, these count as often as they are promised."""

from scheduler.plugins.headroom import HeadroomWeigher
from scheduler.snapshot.columns import Amounts, Snapshot


class CpuWeigher(HeadroomWeigher):
    option = "cpu_weight_multiplier"
    resource_class = "VCPU"

    def size(self, hosts: Snapshot) -> Amounts:
        return hosts.promised(self.resource_class)


NAME = "cpu"
WEIGHER = CpuWeigher
