"""This machine's addresses, and sums on networks."""

from ipaddress import ip_address, ip_network

from state_engine.minion import Minion
from state_engine.nested import as_list


def calc_net(minion: Minion, ip_addr: str, netmask: str | None = None) -> str:
    return str(ip_network(f"{ip_addr}/{netmask}" if netmask else ip_addr, strict=False))


def ip_in_subnet(minion: Minion, ip_addr: str | list[str], cidr: str) -> bool:
    return any(ip_address(each) in ip_network(cidr, strict=False) for each in as_list(ip_addr))


def in_subnet(minion: Minion, cidr: str) -> bool:
    return ip_in_subnet(minion, minion.grains["ipv4"] + minion.grains["ipv6"], cidr)


def _addresses(
    minion: Minion, version: int, interface: str | None, loopback: bool, cidr: str | None
) -> list[str]:
    grains = minion.grains
    own = grains[f"ip{version}_interfaces"].get(interface, []) if interface else grains[f"ipv{version}"]
    found = (each for each in sorted(map(ip_address, own)) if loopback or not each.is_loopback)
    return [str(each) for each in found if not cidr or each in ip_network(cidr, strict=False)]


def ip_addrs(
    minion: Minion, interface: str | None = None, include_loopback: bool = False, cidr: str | None = None
) -> list[str]:
    return _addresses(minion, 4, interface, include_loopback, cidr)


def ip_addrs6(
    minion: Minion, interface: str | None = None, include_loopback: bool = False, cidr: str | None = None
) -> list[str]:
    return _addresses(minion, 6, interface, include_loopback, cidr)


def interface_ip(minion: Minion, iface: str) -> str:
    return next(iter(ip_addrs(minion, iface, include_loopback=True)), "")


def get_hostname(minion: Minion) -> str:
    return str(minion.grains["nodename"])


FUNCTIONS = [calc_net, ip_in_subnet, in_subnet, ip_addrs, ip_addrs6, interface_ip, get_hostname]
