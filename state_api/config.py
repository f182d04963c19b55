"""The state service's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "state": [
        cfg.ListOpt(
            "file_roots",
            default=[],
            help="The folders of the SLS tree. Where two have a file, the first wins. Every host can read "
            "all of it. The default is the folder states in the state folder.",
        ),
        cfg.IntOpt(
            "job_expiry",
            default=3600,
            min=1,
            help="Seconds within which a host that is away still runs a job.",
        ),
        cfg.IntOpt("job_timeout", default=3600, min=1, help="Seconds that a job may run on one host."),
    ],
}
