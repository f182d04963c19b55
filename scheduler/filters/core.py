"""Free VCPU is always checked, at the inventory's ratio. Older config files name this filter."""

from scheduler.plugins.limits import RatioLimit


class CoreFilter(RatioLimit):
    resource_class = "VCPU"


NAME = "CoreFilter"
FILTER = CoreFilter
