"""The two writes that plain SQL makes awkward: insert-or-update, and insert-or-explain."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql, sqlite

from rackwright_common.errors import Conflict


def upsert(conn: sa.Connection, table: sa.Table, row: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """Insert `row`, or apply `changes` to the row that already has its primary key."""
    conn.execute(upserting(conn.dialect.name, table, lambda _: changes), row)


def put(conn: sa.Connection, table: sa.Table, row: Mapping[str, Any]) -> None:
    """Insert `row`, or write it over the one that has its primary key. Its values are sent only once."""
    conn.execute(_putting(conn.dialect.name, table, tuple(row)), row)


@functools.cache
def _putting(dialect: str, table: sa.Table, names: tuple[str, ...]) -> sa.Insert:
    others = [name for name in names if not table.c[name].primary_key]
    return upserting(dialect, table, lambda new: {name: new[name] for name in others})


def upserting(
    dialect: str, table: sa.Table, changes: Callable[[Any], Mapping[str, Any]], *, key: str | None = None
) -> sa.Insert:
    """The statement, to be kept. `changes` is given the columns of the row that could not be inserted."""
    if dialect == "mysql":
        # MariaDB assigns from left to right, so no change may read a column that an earlier one sets.
        theirs = mysql.insert(table)
        return theirs.on_duplicate_key_update(list(changes(theirs.inserted).items()))
    insert = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    keys = [table.c[key]] if key else list(table.primary_key.columns)
    return insert.on_conflict_do_update(index_elements=keys, set_=dict(changes(insert.excluded)))


@contextmanager
def or_conflict(message: str) -> Iterator[None]:
    """Turn a broken constraint into a 409. The transaction cannot go on afterwards."""
    try:
        yield
    except sa.exc.IntegrityError:
        raise Conflict(message, code="duplicate") from None
