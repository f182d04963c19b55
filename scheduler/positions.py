"""Where a device sits in its host, and how close two are. Hosts use this too."""

import functools
import json
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

NIC_CLASS = "CUSTOM_NIC"
RDMA_TRAIT = "CUSTOM_RDMA"
GUEST_ONLY = "CUSTOM_GUEST_ONLY"  # It has no driver on its host that a program could use.


class Level(IntEnum):
    """Closest first."""

    NVLINK = 0
    SWITCH = 1
    HOST_BRIDGE = 2
    NUMA = 3
    HOST = 4

    @property
    def depth(self) -> int:
        """How much of their paths two devices share if they are this close on the PCI bus."""
        return Level.HOST - self

    @property
    def phrase(self) -> str:
        return (
            "joined by NVLink",
            "under one PCIe switch",
            "under one host bridge",
            "on one NUMA node",
            "across NUMA nodes, or on unknown ones",
        )[self]


class Position(NamedTuple):
    address: str
    path: tuple[str, ...]  # Its NUMA node, its host bridge, each bridge below that, and its card.
    fabric: str | None = None  # Devices that name the same fabric are all linked, as through NVSwitches.
    links: tuple[tuple[str, int], ...] = ()  # Addresses, each with the number of direct links to it.

    def encoded(self) -> str:
        return json.dumps(self, separators=(",", ":"))


@functools.lru_cache(4096)
def decoded(text: str) -> Position:
    address, path, fabric, links = json.loads(text)
    return Position(address, tuple(path), fabric, tuple((peer, count) for peer, count in links))


def path_of(address: str, numa_node: int | None, bridges: Sequence[str]) -> tuple[str, ...]:
    """Two devices whose NUMA node is unknown are not taken to share one."""
    above = tuple(bridges) or (f"above {address}",)
    return (f"unknown {above[0]}" if numa_node is None else f"node {numa_node}", *above, address)
