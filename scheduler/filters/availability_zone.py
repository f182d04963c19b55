"""A requested zone is always honoured. This name is accepted for the sake of older config files."""

from scheduler.filters.all_hosts import AllHostsFilter

NAME = "AvailabilityZoneFilter"
FILTER = AllHostsFilter
