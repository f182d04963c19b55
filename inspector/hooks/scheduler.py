"""Sets cpus, cpu_arch, memory_mb and vendor."""

from inspector.findings import Findings


def set_basics(found: Findings) -> None:
    inventory = found.inventory
    basics = {
        "cpus": inventory.cpu.count,
        "cpu_arch": inventory.cpu.architecture,
        "memory_mb": inventory.memory.physical_mb or inventory.memory.total // 2**20,
        "vendor": inventory.system_vendor.manufacturer,
    }
    found.properties |= {name: value for name, value in basics.items() if value}


NAME = "scheduler"
HOOK = set_basics
