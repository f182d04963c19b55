"""The provisioning networks: the only places from which a ramdisk, which has no credential, is heard."""

import ipaddress
import re
import socket
import time
from collections.abc import Mapping

from oslo_config import cfg

from rackwright_common.errors import Forbidden
from rackwright_common.http import proxies
from rackwright_common.runtime import Runtime

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface
_LOOPBACK = [ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1")]
_FRESH_SECONDS = 5


def addresses_of(interface: str) -> list[Interface]:
    import psutil

    found = []
    for name, entries in psutil.net_if_addrs().items():
        for entry in entries if interface in (name, name.partition(":")[0]) else ():
            if entry.family in (socket.AF_INET, socket.AF_INET6) and entry.netmask:
                prefix = int(ipaddress.ip_address(entry.netmask)).bit_count()
                found.append(ipaddress.ip_interface(f"{entry.address.partition('%')[0]}/{prefix}"))
    return found


def configured(conf: cfg.ConfigOpts) -> list[Network]:
    if conf.provisioning_networks:
        return list(conf.provisioning_networks)
    own = addresses_of(conf.firewall.dnsmasq_interface) if conf.firewall.dnsmasq_interface else []
    # Every interface has the link-local network, so it says nothing of where a packet came from.
    attached = [address.network for address in own if not address.is_link_local]
    return list(dict.fromkeys([*_LOOPBACK, *attached, *(subnet.network for subnet in conf.dnsmasq.subnet)]))


class ProvisioningNetworks:
    def __init__(self, runtime: Runtime) -> None:
        self._conf = runtime.conf
        self._networks, self._read_at = list[Network](), float("-inf")

    def require(self, sender: str, headers: Mapping[str, str]) -> None:
        """Behind a proxy, the addresses that it passes on must be inside too."""
        if "origin" in headers:
            raise Forbidden("This route is for ramdisks. A web page may not call it.")
        if time.monotonic() - self._read_at > _FRESH_SECONDS:
            self._networks, self._read_at = configured(self._conf), time.monotonic()
        passed_on = re.findall(r"for=([^;,]*)", headers.get("forwarded", ""), re.IGNORECASE)
        passed_on += f"{headers.get('x-forwarded-for', '')},{headers.get('x-real-ip', '')}".split(",")
        for text in (sender, *filter(str.strip, passed_on)):
            if not self._has(text):
                raise Forbidden(
                    f"{text.strip()[:80]} is not on a provisioning network. Add its subnet to [DEFAULT] "
                    "provisioning_networks, or name the boot interface in [firewall] dnsmasq_interface."
                )

    def _has(self, text: str) -> bool:
        address = proxies.parsed_ip(text.strip(' "'))
        return address is not None and any(address in network for network in self._networks)
