"""Sets each port's physical network from its address and [port_physnet] cidr_map."""

import ipaddress

from inspector.findings import Findings


def name_networks(found: Findings) -> None:
    for network, name in reversed(found.conf.port_physnet.cidr_map):  # The first that fits wins.
        for mac, nic in found.report.nics.items():
            if any(ipaddress.ip_address(address) in network for address in nic.addresses):
                found.port(mac)["physical_network"] = name


NAME = "physnet_cidr_map"
HOOK = name_networks
