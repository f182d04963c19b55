"""Deploying and cleaning. MariaDB cannot roll these steps back, so each can be repeated."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Json, Name, Text, Time, Uuid

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    _widen(
        "nodes",
        sa.Column("boot_interface", Name(64)),
        sa.Column("deploy_interface", Name(64)),
        sa.Column("sealed_instance_info", Json),
        sa.Column("sealed_agent_token", Text),
        sa.Column("installed", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("adopted", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE nodes SET sealed_instance_info = '{}' WHERE sealed_instance_info IS NULL")
    op.execute("UPDATE nodes SET adopted = TRUE WHERE provision_state = 'active'")
    _widen("images", sa.Column("sha256", Name(64)))
    _widen("join_tokens", sa.Column("node_uuid", Uuid))
    if not sa.inspect(op.get_bind()).has_table("deployments"):
        op.create_table(
            "deployments",
            sa.Column("node_uuid", Uuid, nullable=False),
            sa.Column("image_name", Name(), nullable=False),
            sa.Column("image_uuid", Uuid),
            sa.Column("sealed_image", Text, nullable=False),
            sa.Column("sealed_config_drive", Text),
            sa.Column("joining", Json),
            sa.Column("disk", Json),
            sa.Column("is_whole", sa.Boolean, nullable=False, server_default=sa.false()),
            sa.Column("stage", Name(16)),
            sa.Column("join_by", Time),
            sa.PrimaryKeyConstraint("node_uuid", name="pk_deployments"),
            sa.ForeignKeyConstraint(
                ["node_uuid"], ["nodes.uuid"], name="fk_deployments_node_uuid", ondelete="CASCADE"
            ),
        )


def _widen(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)
