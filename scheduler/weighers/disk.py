"""Prefers hosts with more free disk."""

from scheduler.interfaces import FreeResourceWeigher


class DiskWeigher(FreeResourceWeigher):
    resource_class = "DISK_GB"
    multiplier_option = "disk_weight_multiplier"


NAME = "disk"
WEIGHER = DiskWeigher
