"""The compute service's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "DEFAULT": [
        cfg.IntOpt(
            "instance_build_timeout",
            default=300,
            min=1,
            help="Seconds that a server waits for the scheduler, and then for its host, before it fails.",
        ),
        cfg.IntOpt(
            "instance_delete_timeout",
            default=60,
            min=1,
            help="Seconds that a deleted server stays listed if its host is silent. What it held stays "
            "claimed until the host confirms or is known to be off.",
        ),
    ],
}
