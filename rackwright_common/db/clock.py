"""The database's time: the one clock for liveness, leases and deadlines."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine

# PostgreSQL's now() would stand still at the start of the transaction.
_QUERIES = {"postgresql": "SELECT clock_timestamp() AT TIME ZONE 'UTC'", "mysql": "SELECT UTC_TIMESTAMP(6)"}
_FRESH_SECONDS = 1.0
_readings = WeakKeyDictionary[Engine, tuple[datetime, float]]()


def now(conn: Connection) -> datetime:
    """A reading is carried forward for up to a second, since most transactions ask several times."""
    if conn.dialect.name == "sqlite":  # It runs in this process, so its clock is ours.
        return datetime.now(UTC)
    reading = _readings.get(conn.engine)
    if reading and (age := time.monotonic() - reading[1]) < _FRESH_SECONDS:
        return reading[0] + timedelta(seconds=age)
    moment: datetime = conn.exec_driver_sql(_QUERIES[conn.dialect.name]).scalar_one().replace(tzinfo=UTC)
    _readings[conn.engine] = moment, time.monotonic()
    return moment


def after(conn: Connection, seconds: float) -> datetime:
    return now(conn) + timedelta(seconds=seconds)


def seconds_until(conn: Connection, moment: datetime) -> float:
    return (moment - now(conn)).total_seconds()


def seconds_until_first(conn: Connection, moments: Iterable[datetime | None], if_none: float) -> float:
    return min((seconds_until(conn, moment) for moment in moments if moment), default=if_none)
