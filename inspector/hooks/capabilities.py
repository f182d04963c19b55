"""Sets capabilities from the boot mode and the CPU's flags."""

from inspector.findings import Findings

_BY_FLAG = {
    "vmx": "cpu_vt",
    "svm": "cpu_vt",
    "aes": "cpu_aes",
    "pse": "cpu_hugepages",
    "pdpe1gb": "cpu_hugepages_1g",
    "smx": "cpu_txt",
}


def set_capabilities(found: Findings) -> None:
    if (mode := found.inventory.boot.current_boot_mode) in ("bios", "uefi"):
        found.capabilities["boot_mode"] = mode
    found.capabilities |= {_BY_FLAG[flag]: "true" for flag in found.inventory.cpu.flags if flag in _BY_FLAG}


NAME = "capabilities"
HOOK = set_capabilities
