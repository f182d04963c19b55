"""Replicated services. MariaDB cannot roll these steps back, so each can be repeated."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Bytes, Json, Name, Time, Uuid

revision = "0007"
down_revision = "0006"

_RESULTS_HOST = "fk_state_results_host_uuid"


def upgrade() -> None:
    _table(
        "processes",
        ["uuid"],
        *_needed(Uuid, "uuid"),
        *_needed(Name(), "machine"),
        *_needed(Name(64), "service", "version"),
        *_needed(Json, "state_path", "key_ids"),
        *_needed(sa.Integer, "pid"),
        *_needed(sa.Double, "clock_ahead"),
        *_needed(Time, "seen_at"),
    )
    _table(
        "singletons",
        ["name"],
        *_needed(Name(64), "name"),
        *_needed(Name(), "holder"),
        *_needed(Time, "until"),
    )
    _table("site_key", ["name"], *_needed(Name(32), "name", "key_id"))
    _table("revoked_credentials", ["digest"], *_needed(Name(64), "digest"))
    _table("event_sinks", ["name"], *_needed(Name(32), "name"), *_needed(sa.BigInteger, "after_id"))
    _table(
        "image_chunks",
        ["data_id", "number"],
        *_needed(Uuid, "data_id"),
        sa.Column("number", sa.Integer, nullable=False, autoincrement=False),
        *_needed(Time, "written_at"),
        *_needed(Bytes, "content"),
    )
    _table(
        "agent_bundles", ["architecture"], *_needed(Name(32), "architecture"), *_needed(Uuid, "image_uuid")
    )
    _widen(
        "events",
        sa.Column("details", Json),
        sa.Column("unsent", sa.Integer, nullable=False, server_default="0"),
    )
    _widen("images", sa.Column("data_id", Uuid))
    _widen(
        "hosts",
        sa.Column("agent_version", Name(64)),
        sa.Column("restored_digest", Name(64)),
    )
    if not _inspect().has_index("events", "ix_events_unsent_id"):
        op.create_index("ix_events_unsent_id", "events", ["unsent", "id"])
    _let_results_outlive_hosts()


def _let_results_outlive_hosts() -> None:
    _widen("state_results", sa.Column("host_name", Name(), nullable=False, server_default=""))
    if any(key["name"] == _RESULTS_HOST for key in _inspect().get_foreign_keys("state_results")):
        op.execute(
            "UPDATE state_results SET host_name = "
            "(SELECT name FROM hosts WHERE hosts.uuid = state_results.host_uuid)"
        )
        with op.batch_alter_table("state_results") as results:
            results.drop_constraint(_RESULTS_HOST, type_="foreignkey")


def _inspect() -> sa.Inspector:
    return sa.inspect(op.get_bind())


def _needed(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _widen(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in _inspect().get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def _table(name: str, keys: list[str], *parts: Any) -> None:
    if not _inspect().has_table(name):
        op.create_table(name, *parts, sa.PrimaryKeyConstraint(*keys, name=f"pk_{name}"))
