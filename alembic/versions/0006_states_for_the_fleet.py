"""States for the fleet, and TLS. MariaDB cannot roll these steps back, so each can be repeated."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Json, Name, Text, Time, Uuid

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    _widen("join_tokens", sa.Column("aggregates", Json))
    _widen(
        "hosts",
        _filled("workload_version", sa.BigInteger, "0"),
        *(_filled(name, sa.Boolean, sa.false()) for name in ("never_enabled", "converged")),
    )
    _widen("state_trees", sa.Column("used_at", Time))
    _widen(
        "state_jobs",
        _filled("matcher", Name(16), "glob"),
        _filled("function", Name(), "state.apply"),
        *_optional(Json, "arguments", "options", "rollout"),
        *_optional(Text, "sealed_words", "stopped"),
        _filled("is_highstate", sa.Boolean, sa.false()),
        _filled("purpose", Name(16), "request"),
        sa.Column("pillar_digest", Name(64)),
        _filled("timeout", sa.Integer, "3600"),
        _filled("expiry", sa.Integer, "3600"),
        _filled("cancelled", sa.Boolean, sa.false()),
    )
    _widen(
        "state_results",
        *_optional(Text, "sealed_returned", "note", "pillar_error"),
        sa.Column("retcode", sa.Integer),
        sa.Column("fold", Name(64)),
        _filled("step", sa.Integer, "0"),
        sa.Column("zone", Name()),
        *_optional(Time, "started_at", "admitted_at"),
        _filled("was_enabled", sa.Boolean, sa.false()),
        sa.Column("gpus", Json),
    )
    _create_tables()
    for table, name in (("state_jobs", "purpose"), ("state_results", "status"), ("state_mine", "host_uuid")):
        if not _inspect().has_index(table, index := f"ix_{table}_{name}"):
            op.create_index(index, table, [name])
    _describe_old_jobs()
    hosts = sa.table("hosts", sa.column("disabled_reason"), sa.column("never_enabled"))
    op.execute(hosts.update().where(hosts.c.disabled_reason.like("It is new.%")).values(never_enabled=True))


def _create_tables() -> None:
    _table(
        "certificate_authority",
        ["id"],
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        *_needed(Text, "certificate", "sealed_key"),
    )
    _table(
        "state_pillars",
        ["digest"],
        *_needed(Name(64), "digest"),
        *_needed(Text, "sealed"),
        *_needed(Time, "used_at"),
    )
    _table(
        "state_hosts",
        ["host_uuid"],
        *_needed(Uuid, "host_uuid"),
        *_optional(Json, "grains", "approved", "drift"),
        *_optional(Uuid, "highstate_job", "drift_job"),
        *_optional(Time, "highstate_at", "drift_at"),
        sa.Column("highstate_status", Name(16)),
        sa.Column("drift_error", Text),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_state_hosts_host_uuid"),
    )
    _table(
        "state_mine",
        ["function", "host_uuid"],
        *_needed(Name(), "function"),
        *_needed(Uuid, "host_uuid"),
        *_needed(Text, "value"),
        sa.Column("readers", Json),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_state_mine_host_uuid"),
    )


def _describe_old_jobs() -> None:
    jobs = sa.table("state_jobs", *map(sa.column, ("id", "sls", "test", "arguments", "is_highstate")))
    for number, sls, test, *_ in op.get_bind().execute(jobs.select().where(jobs.c.arguments.is_(None))).all():
        words = [",".join(names)] if (names := json.loads(sls)) else []
        values = {"arguments": json.dumps(words + ["test=True"] * bool(test)), "is_highstate": not names}
        op.get_bind().execute(jobs.update().where(jobs.c.id == number).values(values))


def _inspect() -> sa.Inspector:
    return sa.inspect(op.get_bind())


def _needed(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _filled(name: str, kind: Any, default: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default=default)


def _widen(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in _inspect().get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def _table(name: str, keys: list[str], *parts: Any) -> None:
    if not _inspect().has_table(name):
        op.create_table(name, *parts, sa.PrimaryKeyConstraint(*keys, name=f"pk_{name}"))
