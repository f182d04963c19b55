"""Prefers hosts with more free disk."""

from scheduler.plugins.headroom import HeadroomWeigher


class DiskWeigher(HeadroomWeigher):
    option = "disk_weight_multiplier"
    resource_class = "DISK_GB"


NAME = "disk"
WEIGHER = DiskWeigher
