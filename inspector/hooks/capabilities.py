"""Sets capabilities from the boot mode and the CPU's flags."""

from inspector.findings import Findings


def set_capabilities(found: Findings) -> None:
    options, flags = found.conf.capabilities, set(found.inventory.cpu.flags)
    if options.boot_mode and (mode := found.inventory.boot.current_boot_mode) in ("bios", "uefi"):
        found.capabilities["boot_mode"] = mode
    found.capabilities |= {name: "true" for flag, name in options.cpu_flags.items() if flag in flags}


NAME = "capabilities"
HOOK = set_capabilities
