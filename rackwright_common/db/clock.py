"""The database's time: the one clock for liveness, leases and deadlines."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection

# PostgreSQL's now() would stand still at the start of the transaction.
_QUERIES = {"postgresql": "SELECT clock_timestamp() AT TIME ZONE 'UTC'", "mysql": "SELECT UTC_TIMESTAMP(6)"}


def now(conn: Connection) -> datetime:
    if conn.dialect.name == "sqlite":  # It runs in this process, so its clock is ours.
        return datetime.now(UTC)
    moment: datetime = conn.exec_driver_sql(_QUERIES[conn.dialect.name]).scalar_one()
    return moment.replace(tzinfo=UTC)


def after(conn: Connection, seconds: float) -> datetime:
    return now(conn) + timedelta(seconds=seconds)


def seconds_until(conn: Connection, moment: datetime) -> float:
    return (moment - now(conn)).total_seconds()
