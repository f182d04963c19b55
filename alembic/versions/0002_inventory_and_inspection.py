"""Inventory and inspection in full. MariaDB cannot roll these steps back, so each can be repeated."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Bytes, Json, Name, Serial, Text, Time, Uuid

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _table(
        "chassis",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("description", Name(255)),
        sa.Column("extra", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time),
        sa.PrimaryKeyConstraint("id", name="pk_chassis"),
        sa.UniqueConstraint("uuid", name="uq_chassis_uuid"),
    )
    _table(
        "conductors",
        sa.Column("id", Serial, nullable=False),
        sa.Column("hostname", Name(255), nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_conductors"),
        sa.UniqueConstraint("hostname", name="uq_conductors_hostname"),
    )
    _table(
        "images",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255)),
        sa.Column("status", Name(16), nullable=False),
        sa.Column("owner", Name(255)),
        sa.Column("visibility", Name(16), nullable=False),
        sa.Column("protected", sa.Boolean(), nullable=False),
        sa.Column("os_hidden", sa.Boolean(), nullable=False),
        sa.Column("disk_format", Name(16)),
        sa.Column("container_format", Name(16)),
        sa.Column("min_disk", sa.Integer(), nullable=False),
        sa.Column("min_ram", sa.Integer(), nullable=False),
        sa.Column("tags", Json, nullable=False),
        sa.Column("properties", Json, nullable=False),
        sa.Column("size", sa.BigInteger()),
        sa.Column("checksum", Name(32)),
        sa.Column("os_hash_value", Name(128)),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time),
        sa.PrimaryKeyConstraint("id", name="pk_images"),
        sa.UniqueConstraint("uuid", name="uq_images_uuid"),
    )
    _table(
        "inspection_rules",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("dialect", Name(16), nullable=False),
        sa.Column("description", Name(255)),
        sa.Column("scope", Name(255)),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("sensitive", sa.Boolean(), nullable=False),
        sa.Column("shown", Json, nullable=False),
        sa.Column("sealed", Text),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time),
        sa.PrimaryKeyConstraint("id", name="pk_inspection_rules"),
        sa.UniqueConstraint("uuid", name="uq_inspection_rules_uuid"),
    )
    _table(
        "inventory_gates",
        sa.Column("name", Name(32), nullable=False),
        sa.Column("opens_at", Time),
        sa.PrimaryKeyConstraint("name", name="pk_inventory_gates"),
    )
    _table(
        "node_allocations",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255)),
        sa.Column("node_uuid", Uuid),
        sa.Column("state", Name(16), nullable=False),
        sa.Column("last_error", Text),
        sa.Column("resource_class", Name(80)),
        sa.Column("traits", Json, nullable=False),
        sa.Column("candidate_nodes", Json, nullable=False),
        sa.Column("owner", Name(255)),
        sa.Column("extra", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time),
        sa.PrimaryKeyConstraint("id", name="pk_node_allocations"),
        sa.UniqueConstraint("name", name="uq_node_allocations_name"),
        sa.UniqueConstraint("uuid", name="uq_node_allocations_uuid"),
    )
    _table(
        "port_groups",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("name", Name(255)),
        sa.Column("address", Name(17)),
        sa.Column("mode", Name(255), nullable=False),
        sa.Column("standalone_ports_supported", sa.Boolean(), nullable=False),
        sa.Column("properties", Json, nullable=False),
        sa.Column("extra", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_port_groups_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_port_groups"),
        sa.UniqueConstraint("address", name="uq_port_groups_address"),
        sa.UniqueConstraint("name", name="uq_port_groups_name"),
        sa.UniqueConstraint("uuid", name="uq_port_groups_uuid"),
    )
    _table(
        "ramdisk_logs",
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("archive", Bytes, nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_ramdisk_logs_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("node_uuid", name="pk_ramdisk_logs"),
    )
    _columns(
        "inspection_reports",
        sa.Column("digest", Name(64)),
    )
    _columns(
        "node_inventories",
        sa.Column("summary", Json),
    )
    _columns(
        "nodes",
        sa.Column("unconfirmed_keys", Json),
        sa.Column("traits", Json),
        sa.Column("inspected_traits", Json),
        sa.Column("intent", Json),
        sa.Column("power_failures", sa.Integer(), server_default="0", nullable=False),
        sa.Column("inspection_ended_at", Time),
        sa.Column("inspection_error", Text),
        sa.Column("replacing", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("agent_token_digest", Name(64)),
        sa.Column("driver_internal_info", Json),
        sa.Column("instance_uuid", Uuid),
        sa.Column("instance_info", Json),
        sa.Column("allocation_uuid", Uuid),
        sa.Column("maintenance", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("maintenance_reason", Text),
        sa.Column("fault", Name(32)),
        sa.Column("retired", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("retired_reason", Text),
        sa.Column("protected", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("protected_reason", Text),
        sa.Column("automated_clean", sa.Boolean()),
        sa.Column("chassis_uuid", Uuid),
        sa.Column("parent_node", Uuid),
        sa.Column("conductor_group", Name(255), server_default="", nullable=False),
        sa.Column("shard", Name(255)),
        sa.Column("owner", Name(255)),
        sa.Column("lessee", Name(255)),
        sa.Column("network_data", Json),
    )
    _columns(
        "ports",
        sa.Column("name", Name(255)),
        sa.Column("portgroup_uuid", Uuid),
        sa.Column("local_link_connection", Json),
        sa.Column("physical_network", Name(64)),
        sa.Column("is_smartnic", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("updated_at", Time),
    )
    _index("images", "name")
    _index("port_groups", "node_uuid")
    _index("nodes", "chassis_uuid")
    _index("nodes", "instance_uuid", unique=True)
    _index("nodes", "parent_node")
    _index("nodes", "step")
    _index("ports", "name", unique=True)
    _index("ports", "portgroup_uuid")
    _fill()


def _fill() -> None:
    for column in ("unconfirmed_keys", "traits", "inspected_traits"):
        op.execute(f"UPDATE nodes SET {column} = '[]'")
    for column in ("intent", "driver_internal_info", "instance_info", "network_data"):
        op.execute(f"UPDATE nodes SET {column} = '{{}}'")
    op.execute("UPDATE nodes SET instance_uuid = host_uuid")
    op.execute(
        "UPDATE nodes SET inspection_ended_at = COALESCE(inspection_finished_at, provision_updated_at) "
        "WHERE inspection_started_at IS NOT NULL AND provision_state NOT IN ('inspecting', 'inspect wait')"
    )
    op.execute(
        "UPDATE nodes SET inspection_ended_at = provision_updated_at, inspection_error = last_error "
        "WHERE provision_state = 'inspect failed'"
    )
    op.execute("UPDATE ports SET local_link_connection = '{}'")
    op.execute("DELETE FROM inventory_gates")
    op.execute("INSERT INTO inventory_gates (name) VALUES ('discovery'), ('power on')")


def _table(name: str, *parts: Any) -> None:
    if not sa.inspect(op.get_bind()).has_table(name):
        op.create_table(name, *parts)


def _columns(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def _index(table: str, column: str, *, unique: bool = False) -> None:
    if not sa.inspect(op.get_bind()).has_index(table, name := f"ix_{table}_{column}"):
        op.create_index(name, table, [column], unique=unique)
