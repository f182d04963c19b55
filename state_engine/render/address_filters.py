"""Salt's filters for IP addresses."""

from collections.abc import Mapping
from ipaddress import IPv4Interface, IPv6Interface, ip_interface, ip_network
from typing import Any

from state_engine.nested import as_list


def _parsed(
    value: Any, options: Any = None, version: int | None = None
) -> IPv4Interface | IPv6Interface | None:
    """`options` are properties that it must have, such as `private`."""
    try:
        address = ip_interface(str(value))
    except ValueError:
        return None
    wanted = options.replace(",", " ").split() if isinstance(options, str) else options or []
    fits = all(getattr(address, f"is_{'global' if each == 'public' else each}") for each in wanted)
    return address if fits and version in (None, address.version) else None


def is_ip(value: Any, options: Any = None) -> bool:
    return _parsed(value, options) is not None


def is_ipv4(value: Any, options: Any = None) -> bool:
    return _parsed(value, options, 4) is not None


def is_ipv6(value: Any, options: Any = None) -> bool:
    return _parsed(value, options, 6) is not None


def ipaddr(value: Any, options: Any = None, version: int | None = None) -> Any:
    if isinstance(value, list | tuple):
        return [found for each in value if (found := ipaddr(each, options, version))]
    address = _parsed(value, options, version)
    return address and str(address if "/" in str(value) else address.ip)


def ipv4(value: Any, options: Any = None) -> Any:
    return ipaddr(value, options, 4)


def ipv6(value: Any, options: Any = None) -> Any:
    return ipaddr(value, options, 6)


def ip_host(value: Any, options: Any = None, version: int | None = None) -> Any:
    found = [str(address) for each in as_list(value) if (address := _parsed(each, options, version))]
    return found if isinstance(value, list | tuple) else next(iter(found), None)


def ipwrap(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [ipwrap(each) for each in value]
    address, slash, length = str(value).partition("/")
    return f"[{address}]{slash}{length}" if is_ipv6(value) else value


def network_hosts(value: Any) -> list[str]:
    return [str(host) for host in ip_network(value, strict=False).hosts()]


def network_size(value: Any) -> int:
    return ip_network(value, strict=False).num_addresses


def filter_by_networks(values: Any, networks: Any) -> Any:
    if isinstance(values, Mapping):
        return {key: filter_by_networks(each, networks) for key, each in values.items()}
    if networks is None:
        return values
    return [each for each in values if any(ip_interface(each).ip in ip_network(net) for net in networks)]
