"""The two writes that plain SQL makes awkward: insert-or-update, and insert-or-explain."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql, sqlite

from rackwright_common.errors import Conflict


def upsert(conn: sa.Connection, table: sa.Table, row: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """Insert `row`, or apply `changes` to the row that already has its primary key."""
    statement: sa.Insert
    if conn.dialect.name == "mysql":
        # MariaDB assigns from left to right, so no change may read a column that an earlier one sets.
        statement = mysql.insert(table).on_duplicate_key_update(list(changes.items()))
    else:
        insert = sqlite.insert(table) if conn.dialect.name == "sqlite" else postgresql.insert(table)
        statement = insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=dict(changes))
    conn.execute(statement, row)


@contextmanager
def or_conflict(message: str, *, code: str = "duplicate") -> Iterator[None]:
    """Turn a broken constraint into a 409. The transaction cannot go on afterwards."""
    try:
        yield
    except sa.exc.IntegrityError:
        raise Conflict(message, code=code) from None
