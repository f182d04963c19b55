"""The ramdisk's clean steps that are offered, and their settings."""

from typing import Any, Literal

from oslo_config import cfg

from rackwright_common.db.columns import Row

Erasure = Literal[
    "erase_devices_metadata", "erase_devices", "erase_devices_express", "erase_pstore", "clean_uefi_nvram"
]
METADATA, WHOLE_DISKS = "erase_devices_metadata", "erase_devices"


def are_automated(conf: cfg.ConfigOpts, node: Row) -> bool:
    return bool(conf.conductor.automated_clean if node.automated_clean is None else node.automated_clean)


def owed(conf: cfg.ConfigOpts, node: Row) -> list[str]:
    """Before the node is available again. Only what a deploy has written is erased unasked."""
    if not (node.installed and are_automated(conf, node)):
        return []
    return [METADATA, *[WHOLE_DISKS] * bool(conf.deploy.erase_devices_priority)]


def settings(conf: cfg.ConfigOpts) -> dict[str, Any]:
    """The ramdisk reads them from the node's driver_internal_info."""
    return {
        "agent_erase_devices_iterations": conf.deploy.shred_random_overwrite_iterations,
        "agent_erase_devices_zeroize": True,
        "agent_continue_if_secure_erase_failed": conf.deploy.continue_if_disk_secure_erase_fails,
        "disk_erasure_concurrency": 8,
    }
