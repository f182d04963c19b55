"""The subnets that network boot serves, as [dnsmasq] subnet spells them."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from rackwright_common.errors import did_you_mean

_WORDS = ("range", "router", "dns", "proxy")


@dataclass(frozen=True)
class Subnet:
    network: IPv4Network
    leases: tuple[IPv4Address, IPv4Address] | None  # None if another server gives the addresses.
    router: IPv4Address | None
    dns: IPv4Address | None

    @classmethod
    def parse(cls, text: str) -> "Subnet":
        """Raises ValueError."""
        first, *words = text.split() or [""]
        if "/" not in first:
            raise ValueError("it must begin with an IPv4 subnet, such as 10.1.0.0/24.")
        network = IPv4Network(first, strict=False)
        terms = {name: value for name, _, value in (word.partition("=") for word in words)}
        if unknown := sorted(terms.keys() - _WORDS):
            raise ValueError(
                f"{unknown[0]} is not one of {', '.join(_WORDS)}.{did_you_mean(unknown[0], _WORDS)}"
            )
        if ("proxy" in terms) == ("range" in terms) or ("proxy" in terms and len(terms) > 1):
            raise ValueError("it needs either range=FIRST-LAST, or the word proxy alone.")
        start, _, end = terms.get("range", "").partition("-")
        leases = (IPv4Address(start), IPv4Address(end)) if "range" in terms else None
        router, dns = (IPv4Address(terms[name]) if name in terms else None for name in ("router", "dns"))
        for address in (*(leases or ()), router):
            if address and address not in network:
                raise ValueError(f"{address} is not in {network}.")
        if leases and leases[0] > leases[1]:
            raise ValueError("its range ends before it begins.")
        return cls(network, leases, router, dns)
