"""Where the portal is: under a prefix where all APIs share one port, and otherwise on a port of its own."""

import re

PREFIX, PORT = "/identity", 5000


def split(portal: str) -> tuple[str, str]:
    """The server's URL, as an agent is given it, and the prefix if there is one."""
    url = portal.removesuffix(PREFIX)
    return url, portal.removeprefix(url)


def with_port(place: str, port: int) -> str:
    """`place` is HOST or HOST:PORT, as in a URL."""
    return f"{re.sub(r':[0-9]+$', '', place)}:{port}"
