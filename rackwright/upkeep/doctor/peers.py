"""Checks of the servers that Rackwright depends on."""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import oslo_messaging
import sqlalchemy as sa
from oslo_config import cfg

from rackwright.upkeep.doctor import Finding, ok
from rackwright_common import processes
from rackwright_common.auth import keystone as keystone_auth
from rackwright_common.db import engines, faults
from rackwright_common.errors import Unavailable
from rackwright_common.outbox import alerts
from rackwright_common.remote import root_cause
from rackwright_common.runtime import Runtime

_PATIENCE = 8.0
_DATABASE_ADVICE = {
    "does not exist": "Create the database and its user, or correct [database] connection.",
    "Unknown database": "Create the database, or correct [database] connection.",
    "password": "Correct the user and password in [database] connection, or grant that user the database.",
    "malformed": "Move the file away, and run 'rackwright db restore'.",
    "not a database": "Move the file away, and run 'rackwright db restore'.",
}
_BROKER_ADVICE = {
    "ACCESS_REFUSED": "Correct the user and password in transport_url.",
    "NOT_ALLOWED": "Run 'rabbitmqctl add_vhost' and 'set_permissions' for the virtual host.",
}


def missing_database(conf: cfg.ConfigOpts) -> Finding | None:
    url = engines.configured_url(conf)
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        advice = (
            "Give the server's --state-dir or --config-file. For a new site, run 'rackwright db upgrade'."
        )
        return Finding("failed", f"There is no database at {url.database}.", advice)
    return None


def database(runtime: Runtime) -> Iterator[Finding]:
    try:
        with runtime.db.read() as conn:
            began = time.monotonic()
            conn.execute(sa.select(1))
            seconds, found = time.monotonic() - began, list(_settings(conn, runtime.conf))
    except sa.exc.DBAPIError as error:
        cause = faults.describe(error)
        advice = next((advice for sign, advice in _DATABASE_ADVICE.items() if sign in cause), None)
        usual = "Start the server, or correct [database] connection."
        yield Finding("failed", f"Cannot use {runtime.db}: {cause}", advice or usual)
        return
    yield from found or [ok(f"{runtime.db} answers in {seconds * 1000:.1f} ms.")]


def _settings(conn: sa.Connection, conf: cfg.ConfigOpts) -> Iterator[Finding]:
    def setting(name: str) -> str:
        ask = f"SHOW {name}" if conn.dialect.name == "postgresql" else f"SELECT @@{name}"
        return str(conn.exec_driver_sql(ask).scalar())

    if conn.dialect.name == "sqlite":
        if (verdict := conn.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
            yield Finding("failed", f"The file is damaged: {verdict}", _DATABASE_ADVICE["malformed"])
        return
    is_postgresql = conn.dialect.name == "postgresql"
    if setting("transaction_read_only" if is_postgresql else "read_only") in ("on", "1", "ON"):
        yield Finding("failed", "The server is read-only.", "Point [database] connection at the primary.")
    safe = (
        {"fsync": "on", "synchronous_commit": "on"}
        if is_postgresql
        else {"innodb_flush_log_at_trx_commit": "1"}
    )
    for name, value in safe.items():
        if (found := setting(name)) in ("off", "0", "2"):
            said = f"With {name} = {found}, a power cut loses what was acknowledged."
            yield Finding("warning", said, f"Set {name} = {value} on the server.")
    if is_postgresql and (encoding := setting("server_encoding")) != "UTF8":
        advice = "Create one with ENCODING 'UTF8', and run 'rackwright db copy'."
        yield Finding(
            "warning", f"The database's encoding is {encoding}, so some names cannot be stored.", advice
        )
    needed = len(processes.running(conn)) * conf.database.max_pool_size
    if needed > (most := int(setting("max_connections"))):
        said = f"The services may keep {needed} connections open, and the server takes {most}."
        yield Finding("warning", said, "Raise its max_connections, or lower [database] max_pool_size.")


def broker(runtime: Runtime) -> Iterator[Finding]:
    if runtime.bus.in_process:
        yield ok("There is none, so separate services find each other's work by polling.")
        return
    from kombu.connection import Connection

    url, reached = oslo_messaging.TransportURL.parse(runtime.conf), False
    is_secure = url.transport == "rabbit" and runtime.conf.oslo_messaging_rabbit.ssl
    for host in url.hosts if url.transport == "rabbit" and not is_secure else ():
        login = {"userid": host.username, "password": host.password, "virtual_host": url.virtual_host or "/"}
        try:  # Directly, since oslo.messaging hides the broker's reason.
            with Connection(host.hostname, port=host.port, connect_timeout=_PATIENCE, **login) as line:
                line.connect()
            reached = True
        except Exception as error:
            cause = root_cause(error).partition("\n")[0]
            advice = next((advice for sign, advice in _BROKER_ADVICE.items() if sign in cause), None)
            usual = "Start RabbitMQ, or correct transport_url."
            yield Finding(
                "failed", f"Cannot use {host.hostname}:{host.port or 5672}: {cause}", advice or usual
            )
    if reached or is_secure or url.transport != "rabbit":
        yield _round_trip(runtime)


def _round_trip(runtime: Runtime) -> Finding:
    runtime.bus.serve("doctor", {"echo": lambda word: word})
    try:
        runtime.bus.call("doctor", "echo", timeout=_PATIENCE, word=uuid.uuid4().hex)
    except Unavailable as error:
        advice = "See 'rabbitmq-diagnostics alarms', and whether most nodes of the cluster run."
        return Finding("failed", f"No message came back. {error.message.partition(': ')[2]}", advice)
    return ok("A message went through it and came back.")


def keystone(runtime: Runtime) -> Iterator[Finding]:
    if keystone_auth.is_on(runtime.conf):
        from keystoneauth1 import exceptions

        checker = runtime.part(keystone_auth.Keystone)
        try:
            caller = checker.identify({"x-auth-token": checker.own_token()}, "GET /")
        except exceptions.ClientException as error:
            advice = "Start Keystone, or correct [keystone_authtoken]."
            yield Finding("failed", f"The service user cannot sign in: {root_cause(error)}", advice)
            return
        if caller.roles & {"admin", "service"}:
            yield ok(f"{caller.name} signs in and checks tokens.")
        else:
            yield Finding(
                "failed", f"{caller.name} may check only its own tokens.", "Give it the role service."
            )


def alert(runtime: Runtime) -> Iterator[Finding]:
    if not runtime.conf.alerts.webhook_url:
        yield Finding("failed", "There is no webhook.", "Set [alerts] webhook_url.")
        return
    try:
        alerts.Webhook(runtime).post("This is a test from 'rackwright doctor'.")
    except Unavailable as error:
        yield Finding("failed", error.message, "Correct [alerts] webhook_url, webhook_token or cafile.")
        return
    yield ok("The webhook took a test message.")
