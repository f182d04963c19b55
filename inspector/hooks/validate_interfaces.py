"""Chooses the interfaces that become ports."""

from inspector.findings import Findings
from inventory_api.signals import mac_address
from rackwright_common.errors import some

_MOST_PORTS = 256


def choose_ports(found: Findings) -> None:
    nics, booted = dict(list(found.report.nics.items())[:_MOST_PORTS]), found.report.boot_mac
    others = [
        nic for nic in found.inventory.interfaces if mac_address(nic.mac_address) not in found.report.nics
    ]
    if skipped := [nic.name for nic in others if nic.name != "lo"]:
        found.warnings.append(f"Skipped interfaces with no MAC of the machine's own: {some(skipped, 50)}.")
    active = [mac for mac, nic in nics.items() if nic.addresses] or [
        mac for mac, nic in nics.items() if nic.has_carrier
    ]
    choices = {
        "all": [*nics],
        "active": active,
        "pxe": [booted] if booted and booted in nics else active,
        "disabled": [],
    }
    found.new_ports.update(chosen := choices[found.conf.processing.add_ports])
    described = {}
    for mac, nic in nics.items():
        if booted in nics:
            found.port(mac)["pxe_enabled"] = mac == booted
        if nic.client_id:
            found.port(mac)["extra"] = {"client-id": nic.client_id}
        ip, client_id = next(iter(nic.addresses), None), nic.client_id or None
        described[nic.name] = {
            "ip": ip,
            "mac": mac,
            "mac_address": mac,
            "client_id": client_id,
            "pxe": mac == booted,
        }
    valid = {name: nic for name, nic in described.items() if nic["mac"] in chosen}
    found.plugin_data |= {
        "all_interfaces": described,
        "interfaces": valid,
        "valid_interfaces": valid,
        "macs": chosen,
    }


NAME = "validate_interfaces"
HOOK = choose_ports
