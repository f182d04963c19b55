"""What a host itself depends on: its display, its disks, its network, and what its programs have open."""

import errno
import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from accel_agent.pci.driver import Machine
from rackwright_common.host import sysfs


class HostUse:
    """It reads each list once, so make a new one just before changing anything.

    Its answers complete "... because", and are None for a function that the host does not use.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def any(self, folder: Path) -> str | None:
        if sysfs.number(folder / "boot_vga"):
            return "it is the boot display"
        return self._disk(folder) or self._network(folder)

    def vital(self, folder: Path) -> str | None:
        """A use that not even a lease may share."""
        names = self._interfaces(folder)
        if default := [name for name, is_default in self._routes if is_default and name in names]:
            return f"the host's default route leaves through it, on {default[0]}"
        return self._disk(folder)

    def opener(self, nodes: Iterable[str]) -> str | None:
        """Only root sees other users' processes."""
        for node in nodes:
            if process := self._openers.get(node):
                return f"{sysfs.text(process / 'comm') or 'a program'} (pid {process.name}) has {node} open"
        return None

    @functools.cached_property
    def _openers(self) -> Mapping[str, Path]:
        return {
            target: process
            for process in reversed(sysfs.entries(self._machine.proc, r"\d+"))
            for target in map(sysfs.link_text, sysfs.entries(process / "fd"))
            if target and target.startswith("/dev/")
        }

    def _disk(self, folder: Path) -> str | None:
        if not (own := self._disks_of.get(folder.name)):
            return None
        # With NVMe multipath a controller has only the hidden nvme0c1n1, and the disk in use is nvme0n1.
        disks = {re.sub(r"^(nvme\d+)c\d+", r"\1", each) for each in own}
        pattern = "|".join(rf"{re.escape(disk)}(p\d+)?" for disk in sorted(disks))
        for disk in sysfs.entries(self._machine.root / "class/block", pattern):
            if (
                self._mounted & {sysfs.text(disk / "dev"), f"/dev/{disk.name}"}
                or sysfs.entries(disk / "holders")
                or _is_claimed(self._machine.root.parent / "dev" / disk.name)
            ):
                return f"its disk {disk.name} is mounted or otherwise in use"
        return None

    def _network(self, folder: Path) -> str | None:
        if not (names := self._interfaces(folder)):
            return None
        if routed := names & ({name for name, _ in self._routes} | self._addressed):
            return f"it carries routes, on {min(routed)}"
        for name in sorted(names):
            if master := sysfs.link_name(self._machine.root / "class/net" / name / "master"):
                return f"it is a port of {master}"
        return None

    def _interfaces(self, folder: Path) -> set[str]:
        """With the bonds, bridges and VLANs on top of them."""
        names = list(self._interfaces_of.get(folder.name, ()))
        for name in names:
            uppers = sysfs.entries(self._machine.root / "class/net" / name, "upper_.+")
            names += (upper.name[6:] for upper in uppers if upper.name[6:] not in names)
        return set(names)

    @functools.cached_property
    def _disks_of(self) -> Mapping[str, list[str]]:
        return _by_ancestor(self._machine.root / "class/block")

    @functools.cached_property
    def _interfaces_of(self) -> Mapping[str, list[str]]:
        return _by_ancestor(self._machine.root / "class/net")

    @functools.cached_property
    def _mounted(self) -> set[str]:
        return {word for name in ("self/mountinfo", "swaps") for word in self._proc(name).split()}

    @functools.cached_property
    def _routes(self) -> list[tuple[str, bool]]:
        """Each one's interface, and whether it is a default route. Not IPv6's own, which every link has."""
        four, six = (
            map(str.split, self._proc(f"net/{name}").splitlines()) for name in ("route", "ipv6_route")
        )
        return [(words[0], words[7] == "00000000") for words in list(four)[1:] if len(words) > 7] + [
            (words[9], words[1] == "00")
            for words in six
            if len(words) > 9 and not words[0].startswith(("fe80", "ff"))
        ]

    @functools.cached_property
    def _addressed(self) -> set[str]:
        """procfs shows only IPv4's main table, but an interface in any other has an address."""
        if self._machine.root != sysfs.REAL:
            return set()
        import socket

        import psutil

        return {
            name.partition(":")[0]
            for name, addresses in psutil.net_if_addrs().items()
            if any(address.family == socket.AF_INET for address in addresses)
        }

    def _proc(self, name: str) -> str:
        return sysfs.text(self._machine.proc / name) or ""


def _by_ancestor(folder: Path) -> Mapping[str, list[str]]:
    """The devices of a class that hang on each function, at any depth."""
    found = defaultdict(list)
    for entry in sysfs.entries(folder):
        for ancestor in (sysfs.link_text(entry) or sysfs.link_name(entry / "device") or "").split("/"):
            found[ancestor].append(entry.name)
    return found


def _is_claimed(node: Path) -> bool:
    """The kernel knows of mounts in other namespaces, and of ZFS pools."""
    try:
        os.close(os.open(node, os.O_RDONLY | os.O_EXCL | os.O_NONBLOCK))
    except OSError as error:
        return error.errno == errno.EBUSY
    return False
