"""The inventory's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "conductor": [
        cfg.IntOpt(
            "power_state_change_timeout",
            default=60,
            min=1,
            help="Seconds that a machine has to change its power.",
        ),
        cfg.IntOpt(
            "inspect_wait_timeout",
            default=1800,
            min=1,
            help="Seconds that a ramdisk has to boot and call back.",
        ),
    ],
    "redfish": [
        cfg.IntOpt("read_timeout", default=20, min=1, help="Seconds that a BMC has to answer one request."),
    ],
}
