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
        cfg.BoolOpt(
            "allow_resize_to_same_host",
            default=True,
            help="Resize a server where it is, if there is room for the larger size.",
        ),
        cfg.IntOpt(
            "resize_confirm_window",
            default=0,
            min=0,
            help="Seconds after which a resize or cold migration confirms itself. 0 leaves it to its user.",
        ),
        cfg.IntOpt(
            "shutdown_timeout",
            default=60,
            min=0,
            help="Seconds that a guest gets to shut down before it is cut off.",
        ),
    ],
    "queue": [
        cfg.IntOpt(
            "max_wait", default=7 * 86400, min=0, help="The most seconds that a request may ask to wait."
        ),
        cfg.IntOpt(
            "patience",
            default=300,
            min=1,
            help="A waiting request has the hosts that it needs kept for it, twice as many after this many "
            "seconds, and four times as many after twice that.",
        ),
        cfg.IntOpt(
            "kept_per_project",
            default=2,
            min=0,
            help="How many of a project's waiting requests have hosts kept at one time.",
        ),
    ],
    "quota": [
        cfg.IntOpt(
            name, default=-1, min=-1, help=f"{what} for a project with no quota of its own. -1 is any number."
        )
        for name, what in (
            ("instances", "Servers"),
            ("cores", "CPUs"),
            ("ram", "MiB of memory"),
            ("gpus", "GPUs and vGPUs"),
        )
    ],
    "libvirt": [
        cfg.StrOpt(
            "virt_type",
            default="kvm",
            choices=["kvm", "qemu"],
            help="qemu is software emulation, for trying things out.",
        ),
        cfg.StrOpt(
            "bridge", help="The bridge that guests' NICs join. Every host that runs guests must have it."
        ),
        cfg.StrOpt(
            "subnet",
            help="The bridge's network, such as 10.0.8.0/22, if guests get their addresses from Rackwright. "
            "Otherwise they use DHCP, and their guest agent tells the address.",
        ),
        cfg.StrOpt(
            "address_range", help="The part of the subnet that is for guests, such as 10.0.9.1-10.0.11.254."
        ),
        cfg.StrOpt("gateway", help="The subnet's router."),
        cfg.ListOpt("dns_servers", default=[], help="Name servers for guests in the subnet."),
        cfg.StrOpt(
            "live_migration_uri",
            help="How one host's libvirtd reaches another's, such as qemu+tls://%s/system. %s stands for the "
            "target's name. Without it, there is no live migration.",
        ),
        cfg.IntOpt(
            "transfer_timeout",
            default=3600,
            min=1,
            help="Seconds that a busy host gets to fetch or send a disk, or to migrate a guest live.",
        ),
    ],
}
