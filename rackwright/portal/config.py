"""The portal's options."""

from oslo_config import cfg

from rackwright import SERVICE_NAMES
from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "endpoints": [
        cfg.URIOpt(
            name,
            schemes=["http", "https"],
            help=f"The root URL of the {name} service in the catalog. By default it is beside the portal: "
            "under its prefix if the portal's URL ends in /identity, and otherwise on its own port.",
        )
        for name in SERVICE_NAMES
    ],
}
