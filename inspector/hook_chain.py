"""Choosing the hooks, and running a report through them."""

import logging
from collections.abc import Mapping
from typing import Any

from inspector.findings import Findings, Hook, InspectionFailed
from inspector.report import Report
from rackwright_common.plugins import Plugins
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)
HOOKS = Plugins[Hook]("inspector.hooks", "HOOK", "rackwright.inspection_hooks")
_IRONIC_NAMES = {
    **{name.replace("_", "-"): name for name in ("ramdisk_error", "validate_interfaces", "pci_devices")},
    **{name.replace("_", "-"): name for name in ("extra_hardware", "local_link_connection", "raid_device")},
    **dict.fromkeys(("architecture", "memory", "cpus"), "scheduler"),
    **dict.fromkeys(("boot-mode", "cpu-capabilities"), "capabilities"),
    "ports": "validate_interfaces",
    "root-device": "root_disk_selection",
    "parse-lldp": "lldp_basic",
    "physical-network": "physnet_cidr_map",
}


def enabled_hooks(runtime: Runtime) -> dict[str, Hook]:
    names = filter(None, map(str.strip, runtime.conf.processing.processing_hooks.split(",")))
    return HOOKS.named((_IRONIC_NAMES.get(name, name) for name in names), "[processing] processing_hooks")


def run(runtime: Runtime, node: Mapping[str, Any], raw: Mapping[str, Any]) -> tuple[Findings, str | None]:
    """Returns what was found, and why the inspection failed if it did."""
    warnings = ["Ignored the ramdisk's logs, which are not base64."] if raw.get("logs") is False else []
    rest = {key: value for key, value in raw.items() if key not in ("inventory", "logs")}
    found = Findings(
        runtime.conf, node, raw, Report.model_validate(raw, context=warnings), rest, warnings=warnings
    )
    for name, hook in runtime.part(enabled_hooks).items():
        try:
            hook(found)
        except InspectionFailed as failure:
            return found, str(failure)
        except Exception as error:  # It would fail the same way on every retry.
            LOG.exception("The hook %s failed.", name)
            return found, f"The hook {name} failed with {type(error).__name__}: {error}"
    return found, None
