"""The plain rows of the Bare Metal API: each has a uuid, perhaps a name, and times."""

import functools
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rackwright_common.db import clock, pages
from rackwright_common.db.columns import Row
from rackwright_common.db.writes import or_conflict
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.models import as_uuid


@dataclass(frozen=True)
class Records:
    table: sa.Table
    noun: str
    unique: tuple[str, ...] = ()  # Besides the uuid.

    def find(self, conn: sa.Connection, ident: str) -> Row | None:
        known = as_uuid(ident)
        if known is None and ("name" not in self.table.c or ":" in ident):
            raise Invalid(
                f"{ident[:80]} is not the UUID {'or name ' * ('name' in self.table.c)}of a {self.noun}."
            )
        which = self.table.c.uuid == known if known else self.table.c.name == ident
        return conn.execute(sa.select(self.table).where(which)).first()

    def get(self, conn: sa.Connection, ident: str) -> Row:
        if row := self.find(conn, ident):
            return row
        raise NotFound(f"{self.noun.capitalize()} {ident} could not be found.")

    def named_in(self, conn: sa.Connection, ident: str, field: str) -> Row:
        """For one that a body refers to, where its absence is the body's fault."""
        if row := self.find(conn, ident):
            return row
        raise Invalid(f"{field}: there is no {self.noun} {ident[:255]}.")

    def page(self, conn: sa.Connection, window: pages.Window, equal_to: Mapping[str, object]) -> pages.Page:
        return pages.fetch(conn, sa.select(self.table).filter_by(**equal_to), window, self.table.c.uuid)

    def all(self, conn: sa.Connection, **equal_to: object) -> list[Row]:
        return list(conn.execute(sa.select(self.table).filter_by(**equal_to).order_by(self.table.c.id)))

    def insert(self, conn: sa.Connection, fields: Mapping[str, Any]) -> Row:
        row = {**fields, "uuid": fields.get("uuid") or str(uuid.uuid4()), "created_at": clock.now(conn)}
        with or_conflict(self._clash(fields)):
            conn.execute(self.table.insert(), row)
        return self.get(conn, row["uuid"])

    def update(self, conn: sa.Connection, row: Row, fields: Mapping[str, Any]) -> Row:
        self.write(conn, row, fields)
        return self.get(conn, row.uuid)

    def write(self, conn: sa.Connection, row: Row, fields: Mapping[str, Any]) -> None:
        if changed := differences(row, fields):
            with or_conflict(self._clash(changed)):
                conn.execute(self._update, changed | {"row": row.id, "updated_at": clock.now(conn)})

    @functools.cached_property
    def _update(self) -> sa.Update:
        return self.table.update().where(self.table.c.id == sa.bindparam("row"))

    def delete(self, conn: sa.Connection, row: Row) -> None:
        conn.execute(self.table.delete().filter_by(id=row.id))

    def _clash(self, fields: Mapping[str, Any]) -> str:
        given = [f"the {name} {fields[name]}" for name in (*self.unique, "uuid") if fields.get(name)]
        return f"A{'n' * (self.noun[0] in 'aeiou')} {self.noun} with {' or '.join(given)} already exists."


def differences(row: Row, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Compared as text, because Python holds true and 1 to be equal inside JSON."""
    current = row._mapping
    return {
        name: value
        for name, value in fields.items()
        if value != current[name] or (isinstance(value, dict) and repr(value) != repr(current[name]))
    }
