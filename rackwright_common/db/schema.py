"""Checking that a database is ours and current, and bringing it up to date."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from rackwright_common import state_folder
from rackwright_common.db.database import Database
from rackwright_common.db.faults import describe
from rackwright_common.errors import SetupError, some
from rackwright_common.package_data import data_folder

LOG = logging.getLogger(__name__)

# Not Alembic's default name, so that another program's database is never taken for ours.
VERSION_TABLE = "rackwright_schema"
_MIGRATIONS = "rackwright_migrations"
_TRY_LOCK = {
    "postgresql": "SELECT pg_try_advisory_lock(hashtext('rackwright schema'))",
    "mysql": "SELECT GET_LOCK(MD5(CONCAT('rackwright schema of ', DATABASE())), 0)",
}


def revisions() -> list[str]:
    """Oldest first. Read from the file names, because importing Alembic takes half a second."""
    return sorted(path.name[:4] for path in (data_folder(_MIGRATIONS) / "versions").glob("[0-9]*.py"))


def stamped(conn: sa.Connection) -> str | None:
    revision: str | None = conn.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def current(db: Database) -> str | None:
    """The database's revision, or None if it is empty. Refuses one that is not ours to touch."""
    try:
        with db.read() as conn:
            tables = sa.inspect(conn).get_table_names()
            if VERSION_TABLE in tables:
                revision = stamped(conn)
            elif tables:
                raise SetupError(
                    f"The database {db} holds tables that are not Rackwright's ({some(tables, 3)}). "
                    "Nothing was changed. Point [database] connection at an empty database."
                )
            else:
                revision = None
    except sa.exc.DBAPIError as error:
        raise SetupError(f"Cannot use the database {db}: {describe(error)}") from error
    if revision is not None and revision not in revisions():
        raise SetupError(
            f"The database {db} has schema {revision}, from a newer Rackwright than this one "
            f"({revisions()[-1]}). Nothing was changed. Upgrade Rackwright."
        )
    return revision


def require_current(db: Database) -> None:
    if (found := current(db)) != revisions()[-1]:
        state = f"has the older schema {found}" if found else "is empty"
        raise SetupError(f"The database {db} {state}. Run 'rackwright db upgrade' with the same options.")


def upgrade(db: Database, to: str | None = None) -> bool:
    """Migrate, by default to the newest schema, after a backup if it is SQLite. Says whether it had to."""
    if current(db) == (to := to or revisions()[-1]):
        return False
    with _only_migrator(db):
        found = current(db)  # Another process may have done it meanwhile.
        if found != to:
            _upgrade_from(db, found, to)
    return found != to


@contextmanager
def _only_migrator(db: Database) -> Iterator[None]:
    if db.is_sqlite:
        with state_folder.locked(Path(f"{db}.lock")):
            yield
        return
    with db.engine.connect() as conn:
        conn.detach()  # The lock is the session's, so it goes when this connection closes.
        while not conn.exec_driver_sql(_TRY_LOCK[conn.dialect.name]).scalar():
            time.sleep(0.2)
        conn.commit()
        yield


def migrate(conn: sa.Connection, to: str) -> None:
    """In the caller's transaction, though MariaDB commits at each step."""
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", str(data_folder(_MIGRATIONS)).replace("%", "%%"))
    settings.attributes["connection"] = conn
    command.upgrade(settings, to)


def _upgrade_from(db: Database, found: str | None, to: str) -> None:
    if db.is_sqlite:
        _prepare_sqlite(db, found)
    try:
        with db.write() as conn:
            if found is None and sa.inspect(conn).has_table(VERSION_TABLE):
                # MariaDB cannot roll back table creation, so an interrupted first run leaves empty ones.
                (leftovers := sa.MetaData()).reflect(conn)
                leftovers.drop_all(conn)
            migrate(conn, to)
    except sa.exc.DBAPIError as error:
        raise SetupError(f"Cannot migrate the database {db}: {describe(error)}") from error
    LOG.info("The database %s is now at schema %s.", db, to)


def _prepare_sqlite(db: Database, revision: str | None) -> None:
    with closing(sqlite3.connect(str(db))) as source:
        source.execute("PRAGMA journal_mode=WAL")
        if revision is not None:
            backup = Path(f"{db}.schema-{revision}.backup")
            backup.touch(mode=0o600)
            try:
                with closing(sqlite3.connect(backup)) as copy:
                    source.backup(copy)
            except sqlite3.Error as error:
                raise SetupError(f"Cannot save {db} as {backup}: {error}. It was not migrated.") from error
            LOG.info("Saved the database as %s before migrating it.", backup)
