"""Free DISK_GB is always checked, at the inventory's ratio. Older config files name this filter."""

from scheduler.filters.all_hosts import AllHostsFilter

NAME = "DiskFilter"
FILTER = AllHostsFilter
