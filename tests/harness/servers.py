"""Throwaway databases and virtual hosts on the real servers."""

import atexit
import functools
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
from rackwright_common.db.database import Database
from tests.harness.site import load_config

ADMIN_URLS = {
    "postgresql": os.environ.get("RACKWRIGHT_TEST_POSTGRESQL", "postgresql://postgres@127.0.0.1/postgres"),
    "mariadb": os.environ.get("RACKWRIGHT_TEST_MARIADB", "mysql://root@127.0.0.1/mysql"),
}
DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mysql+pymysql"}


def unique_name():
    return f"rackwright_test_{uuid.uuid4().hex[:12]}"


@contextmanager
def database(kind, folder, *, migrated=False):
    """The URL of a new database. On a server, a migrated one is a copy: migrating outlasts most tests."""
    if kind == "sqlite":
        yield f"sqlite:///{folder}/rackwright.db"
        return
    name, url = unique_name(), sa.make_url(ADMIN_URLS[kind])
    try:
        engine = sa.create_engine(
            url.set(drivername=DRIVERS[kind]), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
        )
        admin = engine.connect()
    except (ImportError, sa.exc.OperationalError) as error:
        pytest.skip(f"{kind} is not available: {error}")
    with admin:
        original = _original(kind) if migrated else None
        copying = f" TEMPLATE {original}" if original and kind == "postgresql" else ""
        admin.exec_driver_sql(f"CREATE DATABASE {name}{copying}")
        try:
            if original and not copying:
                _copy_tables(admin, original, name)
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name}{' WITH (FORCE)' if kind == 'postgresql' else ''}")


@functools.cache
def _original(kind):
    atexit.register((kept := ExitStack()).close)
    url = kept.enter_context(database(kind, None))
    with tempfile.TemporaryDirectory() as name, closing(Database(load_config(Path(name), url))) as db:
        schema.upgrade(db)
    return sa.make_url(url).database


def _copy_tables(admin, original, name):
    run = admin.exec_driver_sql
    run(f"USE {name}")
    run("SET foreign_key_checks = 0")
    for [table] in run(f"SHOW TABLES FROM {original}").all():
        run(run(f"SHOW CREATE TABLE {original}.`{table}`").one()[1])
        run(f"INSERT INTO `{table}` SELECT * FROM {original}.`{table}`")


@contextmanager
def virtual_host():
    """The transport URL of an empty virtual host."""
    name, control = unique_name(), shutil.which("rabbitmqctl", path=f"{os.environ['PATH']}:/usr/sbin")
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


# For a test of what happens outside the database.
sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
shared_sqlite_only = pytest.mark.parametrize("shared_site", ["sqlite"], indirect=True)
