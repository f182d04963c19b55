"""Reading a list one page at a time, at the same cost for every page."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid


@dataclass(frozen=True)
class Window:
    """At most `limit` rows, after the one that `marker` names."""

    limit: int
    marker: str | int | None = None


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    next_marker: str | None


def fetch(
    conn: sa.Connection,
    query: sa.Select[*tuple[Any, ...]],
    window: Window,
    key: sa.Column[Any],
    *,
    newest_first: bool = False,
) -> Page:
    """Page in the order of the table's `id`. Markers are values of its column `key`."""
    order = key.table.c.id
    if window.marker is not None:
        start = window.marker if key is order else conn.scalar(sa.select(order).where(key == window.marker))
        if start is None:
            raise Invalid(f"marker: {window.marker} names nothing in this list.")
        query = query.where(order < start if newest_first else order > start)
    rows = list(conn.execute(query.order_by(order.desc() if newest_first else order).limit(window.limit + 1)))
    if len(rows) <= window.limit:
        return Page(rows, None)
    return Page(rows[:-1], str(rows[-2]._mapping[key]))
