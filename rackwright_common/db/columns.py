"""Column types that behave alike on SQLite, PostgreSQL and MariaDB. Migrations use them too."""

import json
import zlib
from datetime import UTC, datetime
from typing import Any, TypeAlias

import pydantic_core
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.types import TypeEngine

Row: TypeAlias = sa.Row[*tuple[Any, ...]]

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite numbers rows by itself only in a column that is declared INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _exact(dialect: sa.Dialect) -> dict[str, Any]:
    """By default MariaDB and MySQL hold 'Host1' and 'host1 ' to be equal."""
    mariadb = getattr(dialect, "is_mariadb", False)
    return {"charset": "utf8mb4", "collation": "utf8mb4_nopad_bin" if mariadb else "utf8mb4_0900_bin"}


class Name(sa.TypeDecorator[str]):
    """Short text that is compared exactly."""

    impl = sa.String
    cache_ok = True

    def __init__(self, length: int = 255) -> None:
        super().__init__(length)
        self.length = length

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        if dialect.name == "mysql":
            return mysql.VARCHAR(self.length, **_exact(dialect))
        return sa.String(self.length)


Uuid = Name(36)


class Text(sa.TypeDecorator[Any]):
    """Text of any length."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return mysql.LONGTEXT(**_exact(dialect)) if dialect.name == "mysql" else sa.Text()


class Json(Text):
    """A JSON value. Kept as text, because the databases' own JSON types each refuse something."""

    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        try:
            return None if value is None else pydantic_core.from_json(value)
        except ValueError:  # It is several times faster, but refuses lone surrogates and deep nesting.
            return json.loads(value or "")


class Bytes(sa.TypeDecorator[bytes]):
    """Bytes of any length."""

    impl = sa.LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return mysql.LONGBLOB() if dialect.name == "mysql" else sa.LargeBinary()


class Blob(Bytes):
    """Bytes of any length, compressed."""

    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else zlib.compress(value, 1)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else zlib.decompress(value)


class Time(sa.TypeDecorator[datetime]):
    """An instant to the microsecond, stored in UTC."""

    impl = sa.DateTime
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        return mysql.DATETIME(fsp=6) if dialect.name == "mysql" else sa.DateTime()

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else value.replace(tzinfo=UTC)
