"""Finding nodes by their fields."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from inventory_api.tables import nodes
from rackwright_common.db import pages
from rackwright_common.db.columns import Row

_FILTERS: dict[str, Any] = {
    "associated": lambda wanted: (
        nodes.c.instance_uuid.is_not(None) if wanted else nodes.c.instance_uuid.is_(None)
    ),
    "sharded": lambda wanted: nodes.c.shard.is_not(None) if wanted else nodes.c.shard.is_(None),
    "shard": lambda names: nodes.c.shard.in_(names.split(",")),
    "project": lambda project: (nodes.c.owner == project) | (nodes.c.lessee == project),
    "description_contains": lambda text: nodes.c.description.contains(text, autoescape=True),
    "include_children": lambda wanted: sa.true() if wanted else nodes.c.parent_node.is_(None),
}


def page(conn: sa.Connection, window: pages.Window, filters: Mapping[str, Any]) -> pages.Page:
    """A filter is one of those above, or a column that must equal the value."""
    wanted = [
        _FILTERS[name](value) if name in _FILTERS else nodes.c[name] == value
        for name, value in filters.items()
    ]
    return pages.fetch(conn, sa.select(nodes).where(*wanted), window, nodes.c.uuid)


def shard_sizes(conn: sa.Connection) -> dict[str | None, int]:
    query = sa.select(nodes.c.shard, sa.func.count()).group_by(nodes.c.shard)
    return dict(sorted(conn.execute(query), key=lambda pair: str(pair[0])))


def outlines(conn: sa.Connection) -> list[Row]:
    """Of every node: where it stands, and what is wrong with it."""
    names = "uuid name host_uuid provision_state power_state step extra last_error fault"
    columns = (nodes.c[name] for name in (*names.split(), "maintenance", "maintenance_reason"))
    return list(conn.execute(sa.select(*columns)))
