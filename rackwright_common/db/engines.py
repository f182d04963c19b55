"""Opening each kind of database with the settings that the rest of the code relies on."""

import math
import os
import socket
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from oslo_config import cfg

from rackwright_common import state_folder
from rackwright_common.db import faults
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text

# A frozen process must not hold a lock for longer than this, nor another wait for one.
_LOCK_SECONDS = 30
_TRUSTED_SECONDS = 0.25
# A server whose machine has died says nothing. By default TCP would wait for it for a quarter of an hour.
_KEEPALIVE = {
    socket.TCP_KEEPIDLE: 5,
    socket.TCP_KEEPINTVL: 2,
    socket.TCP_KEEPCNT: 5,
    socket.TCP_USER_TIMEOUT: 15_000,
}
_DRIVERS = {
    "sqlite": "sqlite",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
}


def configured_url(conf: cfg.ConfigOpts) -> sa.URL:
    if not conf.database.connection:
        return sa.URL.create("sqlite", database=str(Path(conf.state_path) / "rackwright.db"))
    return parsed_url(conf.database.connection, "[database] connection")


def parsed_url(text: str, origin: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError(f"{origin} is not a URL such as postgresql://USER:PASSWORD@HOST/NAME.") from None
    kind = url.drivername.partition("+")[0]
    if kind not in _DRIVERS:
        raise SetupError(f"{origin} names {kind}. Use sqlite, postgresql or mysql.")
    if not url.database or url.database == ":memory:":
        raise SetupError(f"{origin} names no database or file.")
    return url.set(drivername=_DRIVERS[kind])


def create(conf: cfg.ConfigOpts) -> sa.Engine:
    url = configured_url(conf)
    kind = url.get_backend_name()
    settings: dict[str, Any] = {
        "pool_size": conf.database.max_pool_size,
        "max_overflow": conf.database.max_overflow,
        "hide_parameters": True,
    }
    if kind == "sqlite":
        _refuse_if_copied(Path(str(url.database)))
        _create_private_file(Path(str(url.database)))
        settings["connect_args"] = {"timeout": _LOCK_SECONDS, "isolation_level": None}
    else:
        # Under MariaDB's default isolation, a check made after taking a lock still sees the old rows.
        settings |= {"isolation_level": "READ COMMITTED"}
        settings["connect_args"] = {"connect_timeout": 10}
    try:
        engine = sa.create_engine(url, **settings)
    except ImportError as error:
        raise SetupError(
            f"The driver for {kind} is missing ({error}). Install Rackwright with its [{kind}] extra."
        ) from error

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _record: object) -> None:
        cursor = connection.cursor()
        for statement in _session_settings(kind, connection):
            cursor.execute(statement)
        cursor.close()
        connection.commit()
        if kind != "sqlite":
            _keep_alive(connection.fileno() if kind == "postgresql" else connection._sock.fileno())

    sa.event.listen(engine, "handle_error", faults.classify, retval=True)
    if kind != "sqlite":
        _ping_idle_connections(engine)
    return engine


def _keep_alive(descriptor: int) -> None:
    line = socket.socket(fileno=descriptor)
    try:
        if line.family != socket.AF_UNIX:
            line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                line.setsockopt(socket.IPPROTO_TCP, option, value)
    finally:
        line.detach()


def _ping_idle_connections(engine: sa.Engine) -> None:
    """As pool_pre_ping does, but a connection that has just been used is trusted."""

    @sa.event.listens_for(engine, "checkin")
    def note_use(_connection: Any, record: Any) -> None:
        record.info["used_at"] = time.monotonic()

    @sa.event.listens_for(engine, "checkout")
    def ping(connection: Any, record: Any, _proxy: object) -> None:
        if time.monotonic() - record.info.get("used_at", math.inf) > _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except Exception as error:  # The pool then tries new ones.
                raise sa.exc.InvalidatePoolError from error


def _session_settings(kind: str, connection: Any) -> list[str]:
    if kind == "sqlite":
        return ["PRAGMA synchronous=FULL", "PRAGMA foreign_keys=ON"]
    if kind == "postgresql":
        return [
            f"SET {name} = '{_LOCK_SECONDS}s'"
            for name in ("lock_timeout", "idle_in_transaction_session_timeout")
        ]
    names = ["innodb_lock_wait_timeout"]
    if "MariaDB" in connection.get_server_info():
        names.append("idle_transaction_timeout")
    return [f"SET SESSION {name} = {_LOCK_SECONDS}" for name in names]


def copied_mark(path: Path) -> Path:
    """It names the database that a SQLite one was copied to."""
    return path.with_name(f"{path.name}.copied")


def _refuse_if_copied(path: Path) -> None:
    """Or a nightly backup would go on saving the file that was left behind."""
    if os.access(mark := copied_mark(path), os.R_OK):
        raise SetupError(
            f"{path} was copied to {read_text(mark).strip()}. Set [database] connection to that, and give "
            f"its config file, not only --state-dir. To go back to this file, remove {mark}."
        )


def _create_private_file(path: Path) -> None:
    if not path.exists():
        state_folder.create(path.parent)
        try:
            path.touch(mode=0o600)
        except OSError as error:
            raise SetupError(f"Cannot create the database {path}: {error.strerror}.") from error
