"""All rows of a database of any schema, in a form that is the same on SQLite, PostgreSQL and MariaDB."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rackwright_common.db import schema
from rackwright_common.db.faults import describe, is_disk_full
from rackwright_common.errors import SetupError

_PASSING = {"processes", "singletons"}  # They are about who uses the database now.
_SEEDED = {"ledger_counter", "inventory_gates"}  # Migrations put rows in these.
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 500, 4 * 2**20
_FROM_JSON: dict[type, Callable[[Any], Any]] = {
    bytes: base64.b64decode,
    datetime: datetime.fromisoformat,
    bool: bool,
}

Lines = Callable[[str], Iterable[bytes]]  # A table's rows, by its name.


@dataclass
class Tally:
    """It does not depend on the order of rows, since the databases sort text differently."""

    rows: int = 0
    digest: str = "0"

    def counting(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        total = 0
        for line in lines:
            self.rows += 1
            total += int.from_bytes(hashlib.sha256(line).digest())
            yield line
        self.digest = f"{total % 2**256:x}"

    @classmethod
    def of(cls, lines: Iterable[bytes]) -> "Tally":
        for _ in (tally := cls()).counting(lines):
            pass
        return tally


def tables(conn: sa.Connection) -> dict[str, sa.Table]:
    """As they are in this database, each after those that it refers to."""
    (found := sa.MetaData()).reflect(conn)
    return {
        each.name: each for each in found.sorted_tables if each.name not in {schema.VERSION_TABLE, *_PASSING}
    }


def lines(conn: sa.Connection, table: sa.Table) -> Iterator[bytes]:
    """Each row as a JSON array, with its columns in the order of their names."""
    is_bulky = any(_kind(column) is bytes for column in table.c) or table.name.startswith("state_")
    query = sa.select(*_in_order(table)).execution_options(yield_per=8 if is_bulky else _ROWS_AT_ONCE)
    with conn.execute(query) as rows:
        for row in rows:
            plain = [int(value) if isinstance(value, bool) else value for value in row]
            yield json.dumps(plain, separators=(",", ":"), default=_to_json).encode() + b"\n"


def used_table(conn: sa.Connection) -> str | None:
    """One that has more in it than a migration leaves."""
    for name, table in tables(conn).items():
        if name not in _SEEDED and conn.execute(sa.select(1).select_from(table).limit(1)).first():
            return name
    return None


def load(conn: sa.Connection, source: Lines) -> dict[str, Tally]:
    """Into a database of the source's schema that is not used. Every table is then read back and compared."""
    targets, given = tables(conn), dict[str, Tally]()
    for table in reversed(targets.values()):
        conn.execute(table.delete())
    for name, table in targets.items():
        try:
            for batch in _batches(table, given.setdefault(name, Tally()).counting(source(name))):
                conn.execute(table.insert(), batch)
        except sa.exc.DBAPIError as error:
            why = "Its disk is full." if is_disk_full(error) else describe(error)
            raise SetupError(
                f"The database refuses a row of the table {name}, so nothing was stored. {why}"
            ) from None
        _continue_numbering(conn, table)
    compare(given, {name: Tally.of(lines(conn, table)) for name, table in targets.items()}, "the database")
    return given


def compare(expected: Mapping[str, Tally], found: Mapping[str, Tally], where: str) -> None:
    for name in sorted({*expected, *found}):
        if (due := expected.get(name, Tally())) != (has := found.get(name, Tally())):
            raise SetupError(
                f"The table {name} in {where} differs from the original ({has.rows} rows, of {due.rows})."
            )


def _batches(table: sa.Table, source: Iterable[bytes]) -> Iterator[list[dict[str, Any]]]:
    readers = [(column.name, _FROM_JSON.get(_kind(column))) for column in _in_order(table)]
    batch, size = list[dict[str, Any]](), 0
    for line in source:
        pairs = zip(readers, json.loads(line), strict=True)
        batch.append(
            {name: read(value) if read and value is not None else value for (name, read), value in pairs}
        )
        if len(batch) == _ROWS_AT_ONCE or (size := size + len(line)) > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _continue_numbering(conn: sa.Connection, table: sa.Table) -> None:
    """The other two go on from the highest id by themselves."""
    if conn.dialect.name == "postgresql" and (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        conn.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(column), 0) + 1, False)))


def _in_order(table: sa.Table) -> list[sa.Column[Any]]:
    columns = sorted(table.c, key=lambda column: column.name)
    for column in columns:
        if isinstance(column.type, sa.Float):  # Reflected from MariaDB, it would round to ten digits.
            column.type = sa.Double()
    return columns


def _kind(column: sa.Column[Any]) -> type:
    return bytes if "BLOB" in type(column.type).__name__ else column.type.python_type


def _to_json(value: bytes | datetime) -> str:
    return (
        value.isoformat(timespec="microseconds")
        if isinstance(value, datetime)
        else base64.b64encode(value).decode()
    )
