"""Lists a machine's accelerators in its properties and traits, so that they are known before it has an OS."""

import functools
from pathlib import Path
from typing import Any

from inspector.findings import Findings
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_yaml


@functools.cache
def known_devices(path: str | None) -> dict[tuple[str, str], dict[str, Any]]:
    try:
        listed = read_yaml(Path(path))["pci_devices"] if path else []
        return {
            (str(each["vendor_id"]).lower(), str(each["device_id"]).lower()): {
                key: str(each[key]) for key in ("type", "device_info") if key in each
            }
            for each in listed
        }
    except (KeyError, TypeError):
        raise SetupError(f"{path} must have a list pci_devices, each with vendor_id and device_id.") from None


def list_accelerators(found: Findings) -> None:
    report = found.report
    if not report.pci:  # The pci-devices collector did not run, so nothing is known.
        return
    known, listed = known_devices(found.conf.accelerators.known_devices), []
    for device in report.pci:
        kind, told = report.kind_of(device), known.get(device[:2])
        if kind or told is not None:
            entry = {
                "type": kind and kind.type,
                "vendor_id": device.vendor_id,
                "device_id": device.product_id,
            }
            listed.append(entry | {"pci_address": device.bus, "numa_node": device.numa_node} | (told or {}))
            found.traits |= kind.traits if kind else set()
    if not listed and not any(device.class_code for device in report.pci):
        found.warnings.append(
            "This agent reports no PCI classes. Name accelerators in [accelerators] known_devices."
        )
    else:
        found.properties["accelerators"] = listed


NAME = "accelerators"
HOOK = list_accelerators
