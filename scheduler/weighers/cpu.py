"""Prefers hosts with more free CPUs."""

from scheduler.interfaces import FreeResourceWeigher


class CpuWeigher(FreeResourceWeigher):
    resource_class = "VCPU"
    multiplier_option = "cpu_weight_multiplier"


NAME = "cpu"
WEIGHER = CpuWeigher
