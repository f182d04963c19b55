"""Reading a list one page at a time, at the same cost for every page."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from rackwright_common.errors import Invalid


@dataclass(frozen=True)
class Window:
    """At most `limit` rows, after the one that `marker` names."""

    limit: int
    marker: str | int | None = None
    sort_key: str = "id"  # A column's name.
    descending: bool = False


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
    """Markers are values of the column `key`. Ties are in the order of the table's `id`."""
    table, descending = key.table, newest_first or window.descending
    column, order = table.c[window.sort_key], list[sa.ColumnElement[Any]]([table.c.id])
    if column is not table.c.id:  # The databases disagree on where nulls go.
        order = [column.is_(None), column, *order]
    if window.marker is not None:
        start: Any = window.marker, window.marker
        if key is not table.c.id:
            start = conn.execute(sa.select(table.c.id, column).where(key == window.marker)).first()
        if start is None:
            raise Invalid(f"marker: {window.marker} names nothing in this list.")
        query = query.where(_beyond(table.c.id, column, start[0], start[1], descending))
    query = query.order_by(*(part.desc() if descending else part for part in order))
    rows = list(conn.execute(query.limit(window.limit + 1)))
    if len(rows) <= window.limit:
        return Page(rows, None)
    return Page(rows[:-1], str(rows[-2]._mapping[key]))


def between(
    query: sa.Select[*tuple[Any, ...]],
    column: sa.ColumnElement[Any],
    first: datetime | None,
    last: datetime | None,
) -> sa.Select[*tuple[Any, ...]]:
    """None leaves that end open."""
    query = query.where(column >= first) if first else query
    return query.where(column <= last) if last else query


def _beyond(
    ids: sa.ColumnElement[Any], column: sa.ColumnElement[Any], last_id: int, last: Any, descending: bool
) -> sa.ColumnElement[bool]:
    later = ids < last_id if descending else ids > last_id
    if column is ids:
        return later
    if last is None:
        return later | column.is_not(None) if descending else later & column.is_(None)
    value = sa.literal(last, column.type)
    return (column < value if descending else (column > value) | column.is_(None)) | (column == value) & later
