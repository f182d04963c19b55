"""The scheduler's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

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
    ],
    "filter_scheduler": [
        cfg.ListOpt(
            "enabled_filters",
            default=["ComputeFilter"],
            help="The filters that a host must pass. Zone, traits, resources and devices are always checked.",
        ),
        cfg.ListOpt(
            "weight_classes", default=["ram", "cpu", "disk"], help="The weighers that rank the rest."
        ),
        *(
            cfg.FloatOpt(
                f"{name}_weight_multiplier",
                default=1.0,
                help=f"The weight of free {what}. Positive spreads workloads; negative packs them.",
            )
            for name, what in (("ram", "memory"), ("cpu", "CPUs"), ("disk", "disk"))
        ),
    ],
}
