"""Throwaway databases and virtual hosts on the real servers."""

import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

ADMIN_URLS = {
    "postgresql": os.environ.get("RACKWRIGHT_TEST_POSTGRESQL", "postgresql://postgres@127.0.0.1/postgres"),
    "mariadb": os.environ.get("RACKWRIGHT_TEST_MARIADB", "mysql://root@127.0.0.1/mysql"),
}
DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mysql+pymysql"}


def unique_name():
    return f"rackwright_test_{uuid.uuid4().hex[:12]}"


@contextmanager
def database(kind, folder):
    """The URL of an empty database."""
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
        admin.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            admin.exec_driver_sql(f"DROP DATABASE {name}{' WITH (FORCE)' if kind == 'postgresql' else ''}")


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
