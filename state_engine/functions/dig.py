"""Looks names up: with this machine's resolver, or with dig at a given server."""

import socket

from state_engine.arguments import word
from state_engine.minion import Minion
from state_engine.render.address_filters import is_ip


def _addresses(minion: Minion, host: str, kind: str, nameserver: str | None) -> list[str]:
    if nameserver:
        return list(
            filter(is_ip, minion.shell.check("dig", "+short", f"@{nameserver}", word(host), kind).split())
        )
    try:
        found = socket.getaddrinfo(host, None, socket.AF_INET if kind == "A" else socket.AF_INET6)
    except socket.gaierror:
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def A(minion: Minion, host: str, nameserver: str | None = None) -> list[str]:  # noqa: N802
    return _addresses(minion, host, "A", nameserver)


def AAAA(minion: Minion, host: str, nameserver: str | None = None) -> list[str]:  # noqa: N802
    return _addresses(minion, host, "AAAA", nameserver)


FUNCTIONS = [A, AAAA]
