"""Whether a host is known to be running nothing. Silence alone never shows that."""

from datetime import timedelta

import sqlalchemy as sa

from inventory_api import nodes
from scheduler import hosts

_IN_FLIGHT = timedelta(seconds=5)  # Heartbeats are written in batches.


def why_off(conn: sa.Connection, host_uuid: str) -> str | None:
    host = hosts.get(conn, host_uuid)
    # A host that has been heard from since then is not fenced, whatever was said.
    if host.forced_down_at and host.seen_at <= host.forced_down_at + _IN_FLIGHT:
        return f"{host.name} is forced down."
    return f"{host.name} is powered off." if nodes.went_off(conn, host) else None
