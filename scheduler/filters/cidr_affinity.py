"""Passes hosts whose address is in the network of the hints `build_near_host_ip` and `cidr`."""

import functools
import ipaddress
from collections.abc import Iterator

from rackwright_common.errors import Invalid
from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.plugins import hints
from scheduler.snapshot.columns import Snapshot


class SimpleCIDRAffinityFilter(Filter):
    hints = ("build_near_host_ip", "cidr")

    def validate(self, request: Request) -> None:
        _network(request)

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        def is_near(row: int) -> bool:
            address = _address(agent.address) if (agent := hosts.trees[row].agent) else None
            return bool(network and address and address in network)

        if network := _network(request):
            yield Verdict(NAME, is_near, f"with no address in {network}")


@functools.lru_cache(2**17)
def _address(text: str | None) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Behind a proxy that hides its client, a host's address is the word "unknown"."""
    try:
        return ipaddress.ip_address(text or "")
    except ValueError:
        return None


def _network(request: Request) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    address, prefix = hints.text(request, "build_near_host_ip"), hints.text(request, "cidr")
    if prefix and not address:
        raise Invalid("hints.cidr: this needs the hint build_near_host_ip.")
    text = f"{address}/{(prefix or '24').removeprefix('/')}"
    try:
        return ipaddress.ip_network(text, strict=False) if address else None
    except ValueError:
        raise Invalid(
            f"hints.build_near_host_ip: with cidr this gives {text[:80]}, which is not a network."
        ) from None


NAME = "SimpleCIDRAffinityFilter"
FILTER = SimpleCIDRAffinityFilter
