"""The scheduler's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

_MULTIPLIERS = {
    "ram": (1.0, "free memory. Positive spreads workloads; negative packs them"),
    "cpu": (1.0, "free CPUs. Positive spreads workloads; negative packs them"),
    "disk": (1.0, "free disk. Positive spreads workloads; negative packs them"),
    "io_ops": (-1.0, "the servers that a host is building"),
    "num_instances": (0.0, "the workloads that a host has"),
    "soft_affinity": (1.0, "keeping a soft-affinity group together"),
    "soft_anti_affinity": (1.0, "keeping a soft-anti-affinity group apart"),
    "build_failure": (1_000_000.0, "avoiding hosts on which builds have just failed"),
    "closeness": (1000.0, "devices that are close to each other and to their NICs"),
    "gpu_packing": (10.0, "keeping whole GPU hosts free"),
}
_FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ImagePropertiesFilter,ServerGroupAntiAffinityFilter,"
    "ServerGroupAffinityFilter,SameHostFilter,DifferentHostFilter,SimpleCIDRAffinityFilter"
)

OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.IntOpt("report_interval", default=10, min=1, help="Seconds between a host's heartbeats."),
        cfg.IntOpt(
            "service_down_time",
            default=60,
            min=2,
            help="Seconds without a heartbeat before a host is down. At least twice report_interval.",
        ),
        cfg.StrOpt(
            "default_availability_zone",
            default="nova",
            help="The zone of hosts that no aggregate puts in one.",
        ),
        cfg.StrOpt(
            "internal_service_availability_zone",
            default="internal",
            help="The zone in which the scheduler and compute services are listed.",
        ),
        cfg.BoolOpt(
            "allow_multiple_zones",
            default=False,
            help="Let aggregates put one host in several zones. It then serves requests for any of them.",
        ),
        *(
            cfg.FloatOpt(
                f"{name}_allocation_ratio",
                default=1.0,
                min=0.01,
                max=1000,
                help=f"How many times over a host's {what} may be promised.",
            )
            for name, what in (("cpu", "CPUs"), ("ram", "memory"), ("disk", "disk"))
        ),
        cfg.IntOpt("reserved_host_cpus", default=0, min=0, help="CPUs that each host keeps for itself."),
        cfg.IntOpt("reserved_host_memory_mb", default=512, min=0, help="MiB of memory that each host keeps."),
        cfg.IntOpt("reserved_host_disk_mb", default=0, min=0, help="MiB of disk that each host keeps."),
    ],
    "scheduler": [
        cfg.IntOpt(
            "max_attempts",
            default=3,
            min=1,
            help="Hosts that one decision offers, best first. If all are taken, it is made again.",
        ),
        cfg.IntOpt(
            "idempotency_key_time",
            default=86400,
            min=1,
            help="Seconds that /schedule remembers its answer to an idempotency key.",
        ),
    ],
    "placement": [
        cfg.IntOpt(
            "max_allocation_candidates",
            default=-1,
            min=-1,
            help="The highest limit that a query for candidates has. -1 sets none.",
        ),
        cfg.BoolOpt(
            "randomize_allocation_candidates",
            default=False,
            help="Take candidates from trees in random order, so that a limit does not always give the same.",
        ),
    ],
    "filter_scheduler": [
        cfg.ListOpt(
            "enabled_filters",
            default=_FILTERS.split(","),
            help="The filters that a host must pass. Zone, aggregates, traits and resources are always "
            "checked.",
        ),
        cfg.MultiStrOpt(
            "available_filters",
            default=[],
            help="The import path of a filter class of your own, which enabled_filters may then name.",
        ),
        cfg.ListOpt("weight_classes", default=["all"], help="The weighers that rank the rest, or all."),
        *(
            cfg.FloatOpt(
                f"{name}_weight_multiplier",
                default=default,
                min=-1e18,
                max=1e18,
                help=f"The weight of {what}.",
            )
            for name, (default, what) in _MULTIPLIERS.items()
        ),
        cfg.BoolOpt(
            "weigh_by_percentage",
            default=False,
            help="Weigh the share of memory, CPUs and disk that is free, so that large hosts do not fill "
            "first.",
        ),
        cfg.ListOpt(
            "gpu_packing_classes",
            default=["PGPU", "CUSTOM_AICHIP"],
            help="The resource classes that count as GPUs for packing.",
        ),
        cfg.IntOpt(
            "build_failure_penalty_time",
            default=600,
            min=1,
            help="Seconds after a host's last failed build until that is forgotten.",
        ),
        cfg.IntOpt(
            "max_io_ops_per_host", default=8, min=0, help="For IoOpsFilter: builds on a host at once."
        ),
        cfg.IntOpt(
            "max_instances_per_host", default=50, min=1, help="For NumInstancesFilter: workloads on one host."
        ),
        cfg.ListOpt("isolated_hosts", default=[], help="For IsolatedHostsFilter: the hosts' names."),
        cfg.ListOpt("isolated_images", default=[], help="For IsolatedHostsFilter: the images' ids."),
        cfg.BoolOpt(
            "restrict_isolated_hosts_to_isolated_images",
            default=True,
            help="For IsolatedHostsFilter: isolated hosts run nothing else.",
        ),
        cfg.StrOpt(
            "image_properties_default_architecture",
            help="For ImagePropertiesFilter: the architecture of an image that names none.",
        ),
        cfg.StrOpt(
            "aggregate_image_properties_isolation_namespace",
            help="For AggregateImagePropertiesIsolation: only keys with this prefix count.",
        ),
        cfg.StrOpt(
            "aggregate_image_properties_isolation_separator", default=".", help="What follows that prefix."
        ),
    ],
}
