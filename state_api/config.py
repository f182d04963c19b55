"""The state service's options."""

from oslo_config import cfg

from rackwright_common.config import OptionGroups

OPTIONS: OptionGroups = {
    "state": [
        cfg.ListOpt(
            "file_roots",
            default=[],
            help="The SLS tree of the environment base: folders, or git repositories as URL#REF:FOLDER. "
            "Where two have a file, the first wins. Every host can read all of it. The default is the "
            "folder states in the state folder.",
        ),
        cfg.ListOpt(
            "pillar_roots",
            default=[],
            help="The pillar tree, in the same form. The default is the folder pillar in the state folder.",
        ),
        cfg.StrOpt(
            "master_config",
            help="A Salt master's file, for environments, nodegroups and options of top files and pillar. "
            "It is read for each job. The default is the file master in the state folder, if there is one.",
        ),
        cfg.BoolOpt(
            "pillar_commands",
            default=False,
            help="Let pillar files run commands and Python, and read any file, as the service's user.",
        ),
        cfg.IntOpt("pillar_timeout", default=20, min=1, max=90, help="Seconds to render one host's pillar."),
        cfg.IntOpt("pillar_memory_mb", default=1024, min=128, help="Memory to render one host's pillar."),
        cfg.IntOpt(
            "job_expiry",
            default=3600,
            min=1,
            help="Seconds within which a host that is away still runs a job.",
        ),
        cfg.IntOpt("job_timeout", default=3600, min=1, help="Seconds that a job may run on one host."),
        cfg.IntOpt("keep_jobs_days", default=30, min=1, help="Days until a job and its results are deleted."),
        cfg.IntOpt("reboot_timeout", default=1800, min=1, help="Seconds that a host has for a reboot."),
        cfg.IntOpt(
            "gpu_timeout", default=120, min=0, help="Seconds that a rebooted host has to get its GPUs back."
        ),
        cfg.BoolOpt(
            "converge_new_hosts",
            default=False,
            help="Run a highstate on every enabled host that has had none, and not only in aggregates with "
            "require_highstate.",
        ),
        cfg.IntOpt(
            "drift_interval",
            default=6 * 3600,
            min=0,
            help="Seconds between test runs on the hosts that have had a highstate. 0 switches them off.",
        ),
        cfg.BoolOpt(
            "correct_drift",
            default=False,
            help="After each of those, roll the highstate out to hosts that have drifted, a canary first.",
        ),
    ],
}
