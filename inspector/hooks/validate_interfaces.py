"""Chooses the interfaces that become ports."""

from inspector.findings import Findings
from inventory_api.identity import mac_address

_MOST_PORTS = 256


def choose_ports(found: Findings) -> None:
    interfaces = [(mac, nic) for nic in found.inventory.interfaces if (mac := nic.mac)][:_MOST_PORTS]
    if skipped := [nic.name for nic in found.inventory.interfaces if not nic.mac and nic.name != "lo"]:
        found.warnings.append(f"Skipped interfaces with no MAC of the machine's own: {', '.join(skipped)}.")
    booted = mac_address(found.inventory.boot.pxe_interface) or mac_address(found.report.boot_interface)
    addressed = [mac for mac, nic in interfaces if nic.ipv4_address or nic.ipv6_address]
    active = addressed or [mac for mac, nic in interfaces if nic.has_carrier]
    chosen = {
        "all": [mac for mac, _ in interfaces],
        "active": active,
        "pxe": [mac for mac, _ in interfaces if mac == booted] or active,
    }[found.conf.processing.add_ports]
    found.ports |= {mac: mac == booted for mac in chosen}


NAME = "validate_interfaces"
HOOK = choose_ports
