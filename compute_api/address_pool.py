"""The addresses that guests are given, if the operator has set some aside."""

import ipaddress
import itertools
import uuid
from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa
from oslo_config import cfg

from compute_api.tables import guests
from rackwright_common.errors import Conflict, SetupError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_PROBES = 200  # In one query.


class PoolExhausted(Conflict):
    pass


@dataclass(frozen=True)
class Pool:
    subnet: ipaddress.IPv4Network | ipaddress.IPv6Network
    first: Address
    size: int
    gateway: Address | None
    dns_servers: list[str]

    @classmethod
    def configured(cls, conf: cfg.ConfigOpts) -> Self | None:
        """Raises SetupError for options that make no sense."""
        options = conf.libvirt
        if not (options.subnet or options.address_range or options.gateway):
            return None
        if not (options.subnet and options.address_range and options.bridge):
            raise SetupError("[libvirt] subnet, address_range and bridge go together: set all three.")
        name = "subnet"
        try:
            subnet, name = ipaddress.ip_network(options.subnet), "address_range"
            first, last = _ends(options.address_range, subnet)
            name = "gateway"
            gateway = _inside(options.gateway, subnet) if options.gateway else None
            name = "dns_servers"
            dns_servers = [str(ipaddress.ip_address(each)) for each in options.dns_servers]
        except ValueError as error:
            raise SetupError(f"[libvirt] {name}: {error}.") from None
        return cls(subnet, first, int(last) - int(first) + 1, gateway, dns_servers)

    def terms(self) -> dict[str, Any]:
        gateway = str(self.gateway) if self.gateway else None
        return {"netmask": str(self.subnet.netmask), "gateway": gateway, "dns_servers": self.dns_servers}

    def free_address(self, conn: sa.Connection, server_uuid: str) -> str:
        """Under the ledger's lock. Each search starts elsewhere, so addresses are seldom reused at once."""
        start = uuid.UUID(server_uuid).int
        addresses = (self.first + (start + step) % self.size for step in range(self.size))
        usable = (str(each) for each in addresses if each != self.gateway)
        while batch := list(itertools.islice(usable, _PROBES)):
            taken = set(conn.scalars(sa.select(guests.c.address).where(guests.c.address.in_(batch))))
            if free := next((each for each in batch if each not in taken), None):
                return free
        raise PoolExhausted("Too few addresses are free in [libvirt] address_range.")


def _ends(text: str, subnet: ipaddress.IPv4Network | ipaddress.IPv6Network) -> tuple[Address, Address]:
    if text.count("-") != 1:
        raise ValueError("write it as FIRST-LAST")
    first, last = (_inside(each, subnet) for each in text.split("-"))
    if int(first) > int(last):
        raise ValueError(f"{first} comes after {last}")
    return first, last


def _inside(text: str, subnet: ipaddress.IPv4Network | ipaddress.IPv6Network) -> Address:
    address = ipaddress.ip_address(text.strip())
    if address not in subnet or address in (subnet.network_address, subnet.broadcast_address):
        raise ValueError(f"{address} is not a host's address in {subnet}")
    return address
