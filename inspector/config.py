"""The inspector's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "processing": [
        cfg.ListOpt(
            "processing_hooks",
            default=[
                "ramdisk_error",
                "scheduler",
                "root_disk_selection",
                "validate_interfaces",
                "capabilities",
                "accelerators",
            ],
            help="The hooks that each report goes through, in order.",
        ),
        cfg.StrOpt(
            "add_ports",
            default="pxe",
            choices=[
                ("pxe", "The one that booted the ramdisk. If there is none, as for active."),
                ("active", "Those with an IP address or, if none has one, with a link."),
                ("all", "Every one with a MAC address."),
            ],
            help="Which interfaces become ports.",
        ),
    ],
}
