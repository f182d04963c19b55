"""Whether a host is known to be running nothing. Silence alone never shows that."""

import sqlalchemy as sa

from inventory_api import nodes
from scheduler import hosts


def why_off(conn: sa.Connection, host_uuid: str) -> str | None:
    host = hosts.get(conn, host_uuid)
    if host.forced_down:
        return f"{host.name} is forced down."
    return f"{host.name} is powered off." if nodes.went_off(conn, host) else None
