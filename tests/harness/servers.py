"""Throwaway databases and virtual hosts on the real servers."""

import atexit
import itertools
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from rackwright_common.db import schema
from rackwright_common.db.columns import metadata
from rackwright_common.db.database import Database
from tests.harness.site import load_config

ADMIN_URLS = {
    "postgresql": os.environ.get("RACKWRIGHT_TEST_POSTGRESQL", "postgresql://postgres@127.0.0.1/postgres"),
    "mariadb": os.environ.get("RACKWRIGHT_TEST_MARIADB", "mysql://root@127.0.0.1/mysql"),
}
_RABBITMQCTL = shutil.which("rabbitmqctl", path=f"{os.environ['PATH']}:/usr/sbin")
_DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mysql+pymysql"}


def unique_name():
    return f"rackwright_test_{uuid.uuid4().hex[:12]}"


@contextmanager
def database(kind, folder, *, migrated=False):
    """The URL of an empty database. Making and migrating one outlasts most tests, so those are reused."""
    if kind == "sqlite":
        yield f"sqlite:///{folder}/rackwright.db"
    elif not migrated:
        with _new(kind) as url:
            yield url
    else:
        lent = _SPARE[kind].pop() if _SPARE[kind] else _Migrated(kind)
        try:
            yield lent.url
        finally:
            if lent.reset():
                _SPARE[kind].append(lent)


def connect(kind, url):
    url = sa.make_url(url).set(drivername=_DRIVERS[kind])
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect()


@contextmanager
def _new(kind):
    try:
        admin, name = connect(kind, ADMIN_URLS[kind]), unique_name()
    except (ImportError, sa.exc.OperationalError) as error:
        pytest.skip(f"{kind} is not available: {error}")
    with admin:
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield sa.make_url(ADMIN_URLS[kind]).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name}{' WITH (FORCE)' if kind == 'postgresql' else ''}")


class _Migrated:
    def __init__(self, kind):
        atexit.register((kept := ExitStack()).close)
        self.url, self._is_postgresql = kept.enter_context(_new(kind)), kind == "postgresql"
        with (
            tempfile.TemporaryDirectory() as name,
            closing(Database(load_config(Path(name), self.url))) as db,
        ):
            schema.upgrade(db)
        self._conn = conn = kept.enter_context(connect(kind, self.url))
        self._tables = [*metadata.sorted_tables, sa.table(schema.VERSION_TABLE, sa.column("version_num"))]
        self._seeds = {each: conn.execute(sa.select(each)).mappings().all() for each in self._used()}
        self._shape = self._columns()

    def reset(self):
        """To what the migrations left. False if a test has changed the tables themselves."""
        run = self._conn.exec_driver_sql
        if self._columns() != self._shape:
            return False
        if self._is_postgresql:
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
            run("SET synchronous_commit = off")
            run("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
        else:
            run("SET foreign_key_checks = 0")
        for table in reversed(self._used()):
            self._conn.execute(table.delete())
        if not self._is_postgresql:
            numbered = "table_schema = database() AND auto_increment > 1"
            for [name] in run(f"SELECT table_name FROM information_schema.tables WHERE {numbered}").all():
                run(f"ALTER TABLE `{name}` AUTO_INCREMENT = 1")
        for table, rows in self._seeds.items():
            self._conn.execute(table.insert(), [dict(row) for row in rows])
        return True

    def _used(self):
        is_used = self._conn.execute(
            sa.select(*(sa.exists().select_from(each) for each in self._tables))
        ).one()
        return list(itertools.compress(self._tables, is_used))

    def _columns(self):
        own = "current_schema()" if self._is_postgresql else "database()"
        query = f"SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = {own}"
        return set(self._conn.exec_driver_sql(query))


_SPARE = {kind: [] for kind in ADMIN_URLS}


@contextmanager
def virtual_host():
    """The transport URL of an empty virtual host."""
    name, control = unique_name(), _RABBITMQCTL
    if not control or subprocess.run([control, "add_vhost", name], capture_output=True).returncode:
        pytest.skip("RabbitMQ is not available, or rabbitmqctl may not manage it.")
    try:
        subprocess.run(
            [control, "set_permissions", "-p", name, "guest", ".*", ".*", ".*"],
            check=True,
            capture_output=True,
        )
        yield f"rabbit://guest:guest@127.0.0.1:5672/{name}"
    finally:
        subprocess.run([control, "delete_vhost", name], check=True, capture_output=True)


def queue_types(url):
    listing = [_RABBITMQCTL, "list_queues", "--silent", "-p", url.rpartition("/")[2], "type"]
    return set(subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split())


# For a test of what happens outside the database.
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
shared_sqlite_only = pytest.mark.parametrize("shared_site", ["sqlite"], indirect=True)
