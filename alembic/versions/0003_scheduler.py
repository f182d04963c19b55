"""The scheduler in full. MariaDB cannot roll these steps back, so each can be repeated."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("custom_classes", "custom_traits"):
        _table(
            name,
            sa.Column("name", Name(255), nullable=False),
            sa.PrimaryKeyConstraint("name", name=f"pk_{name}"),
        )
    _table(
        "server_groups",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("project_id", Name(255), nullable=False),
        sa.Column("user_id", Name(255)),
        sa.Column("policy", Name(32), nullable=False),
        sa.Column("max_server_per_host", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_server_groups"),
        sa.UniqueConstraint("uuid", name="uq_server_groups_uuid"),
    )
    _table(
        "schedule_receipts",
        sa.Column("key_digest", Name(64), nullable=False),
        sa.Column("request_digest", Name(64), nullable=False),
        sa.Column("reply", Json, nullable=False),
        sa.Column("expires_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("key_digest", name="pk_schedule_receipts"),
    )
    _table(
        "control_services",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("host", Name(255), nullable=False),
        sa.Column("program", Name(64), nullable=False),
        sa.Column("seen_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_control_services"),
        sa.UniqueConstraint("uuid", name="uq_control_services_uuid"),
    )
    _columns("ledger_counter", _number("catalog", 0))
    _columns("resource_providers", sa.Column("keeper", Name(16)))
    _columns("root_stamps", _number("consumers", 0, sa.Integer), _number("building", 0, sa.Integer))
    _columns("inventories", _number("min_unit", 1), _number("step_size", 1), _flag("edited"))
    _columns("provider_traits", _flag("reported"))
    _columns(
        "consumers",
        _number("generation", 1),
        sa.Column("consumer_type", Name(255)),
        sa.Column("host_uuid", Uuid),
        sa.Column("group_uuid", Uuid),
        _flag("building"),
    )
    _columns(
        "hosts",
        _flag("forced_down"),
        sa.Column("address", Name(64)),
        sa.Column("capabilities", Text),
        _number("failed_builds", 0, sa.Integer),
        sa.Column("failed_at", Time),
    )
    for table, column in (
        ("provider_traits", "trait"),
        ("consumers", "project_id"),
        ("consumers", "host_uuid"),
        ("consumers", "group_uuid"),
        ("server_groups", "project_id"),
        ("schedule_receipts", "expires_at"),
    ):
        if not sa.inspect(op.get_bind()).has_index(table, index := f"ix_{table}_{column}"):
            op.create_index(index, table, [column])
    _fill()


def _fill() -> None:
    op.execute(
        "UPDATE resource_providers SET keeper = CASE WHEN parent_uuid IS NOT NULL THEN 'device' "
        "WHEN uuid IN (SELECT uuid FROM hosts) THEN 'host' ELSE 'node' END"
    )
    op.execute(
        "DELETE FROM provider_traits WHERE trait = 'COMPUTE_STATUS_DISABLED' AND provider_uuid IN (SELECT "
        "uuid FROM hosts)"
    )
    op.execute("UPDATE provider_traits SET reported = true")
    op.execute(
        "INSERT INTO provider_traits (provider_uuid, trait) "
        "SELECT uuid, 'COMPUTE_STATUS_DISABLED' FROM hosts WHERE NOT enabled"
    )
    for names, table, column in (
        ("custom_classes", "inventories", "resource_class"),
        ("custom_traits", "provider_traits", "trait"),
    ):
        op.execute(f"DELETE FROM {names}")
        op.execute(
            f"INSERT INTO {names} SELECT DISTINCT {column} FROM {table} WHERE SUBSTR({column}, 1, 7) = "
            "'CUSTOM_'"
        )
    op.execute(
        "UPDATE consumers SET consumer_type = CASE WHEN is_server THEN 'INSTANCE' END, "
        "building = uuid IN (SELECT uuid FROM servers WHERE phase = 'spawning'), "
        "host_uuid = (SELECT MIN(p.root_uuid) FROM allocations a JOIN resource_providers p "
        "ON p.uuid = a.provider_uuid WHERE a.consumer_uuid = consumers.uuid)"
    )
    on_it = "SELECT COUNT(*) FROM consumers c WHERE c.host_uuid = root_stamps.root_uuid"
    op.execute(f"UPDATE root_stamps SET consumers = ({on_it}), building = ({on_it} AND c.building)")


def _number(name: str, default: int, kind: type[sa.Integer] = sa.BigInteger) -> sa.Column[int]:
    return sa.Column(name, kind(), server_default=str(default), nullable=False)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), server_default=sa.false(), nullable=False)


def _table(name: str, *parts: Any) -> None:
    if not sa.inspect(op.get_bind()).has_table(name):
        op.create_table(name, *parts)


def _columns(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)
