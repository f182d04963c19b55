"""Accelerators in full. MariaDB cannot roll these steps back, so each can be repeated."""

import json
import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _create_devices()
    _create_holdings()
    for table, column in (
        ("accelerator_devices", "host_uuid"),
        ("deployables", "device_id"),
        ("deployables", "retired"),
        *(("arqs", name) for name in ("project_id", "device_profile_name", "instance_uuid", "expires_at")),
        *(("attachments", name) for name in ("host_uuid", "instance_uuid", "deadline")),
    ):
        if not _inspect().has_index(table, index := f"ix_{table}_{column}"):
            op.create_index(index, table, [column])
    for name, kind in (("position", Text), ("spent", sa.Boolean())):
        if name not in {column["name"] for column in _inspect().get_columns("resource_providers")}:
            op.add_column("resource_providers", sa.Column(name, kind))
    if _inspect().has_table("accelerator_requests"):
        _copy()
        op.drop_table("accelerator_requests")
    if _inspect().has_table("devices"):
        op.drop_table("devices")


def _create_devices() -> None:
    _table(
        "accelerator_devices",
        _needed("host_uuid", Uuid),
        _needed("address", Name(20)),
        sa.Column("route", Name(255)),
        sa.Column("serial", Name(255)),
        _needed("vendor_id", Name(4)),
        _needed("product_id", Name(4)),
        _needed("type", Name(16)),
        _needed("facts", Json),
        _needed("disabled", sa.Boolean()),
        _needed("missing", sa.Boolean()),
        sa.Column("quarantine", Text),
        _needed("faults", Json),
        _needed("cleared", Json),
        _needed("vanishings", Json),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_accelerator_devices_host_uuid"),
    )
    _table(
        "deployables",
        _needed("device_id", Serial),
        _needed("provider_uuid", Uuid),
        _needed("part", Name(255)),
        _needed("resource_class", Name(255)),
        sa.Column("vgpu_type", Name(255)),
        _needed("address", Name(20)),
        _needed("traits", Json),
        _needed("handle", Json),
        sa.Column("withheld", Text),
        sa.Column("obstacle", Text),
        _needed("resets", sa.Boolean()),
        _needed("retired", sa.Boolean()),
        sa.Column("unavailable", Text),
        sa.Column("bitstream_id", Uuid),
        sa.Column("program_error", Text),
        sa.ForeignKeyConstraint(["device_id"], ["accelerator_devices.id"], name="fk_deployables_device_id"),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_deployables_provider_uuid"
        ),
        sa.UniqueConstraint("provider_uuid", name="uq_deployables_provider_uuid"),
    )
    _table(
        "deployable_attributes",
        _needed("deployable_id", Serial),
        _needed("name", Name(255)),
        _needed("value", Name(255)),
        _needed("reported", sa.Boolean()),
        sa.ForeignKeyConstraint(
            ["deployable_id"], ["deployables.id"], name="fk_deployable_attributes_deployable_id"
        ),
        sa.UniqueConstraint("deployable_id", "name", name="uq_deployable_attributes_deployable_id_name"),
    )


def _create_holdings() -> None:
    _table(
        "arqs",
        _needed("state", Name(16)),
        _needed("origin", Name(16)),
        _needed("project_id", Name(255)),
        sa.Column("device_profile_name", Name(255)),
        sa.Column("device_profile_group_id", sa.Integer()),
        sa.Column("wants", Json),
        sa.Column("instance_uuid", Uuid),
        sa.Column("provider_uuid", Uuid),
        sa.Column("paired_with", Uuid),
        sa.Column("reason", Text),
        sa.Column("expires_at", Time),
    )
    _bare_table(
        "attachments",
        _needed("provider_uuid", Uuid),
        _needed("host_uuid", Uuid),
        sa.Column("instance_uuid", Uuid),
        _needed("purpose", Name(16)),
        sa.Column("image_uuid", Uuid),
        _needed("stage", Name(16)),
        _needed("version", sa.BigInteger()),
        sa.Column("error", Text),
        sa.Column("deadline", Time),
        sa.PrimaryKeyConstraint("provider_uuid", name="pk_attachments"),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["deployables.provider_uuid"], name="fk_attachments_provider_uuid"
        ),
    )
    _bare_table(
        "nova_events",
        _needed("id", Serial),
        _needed("arq_uuid", Uuid),
        _needed("instance_uuid", Uuid),
        _needed("succeeded", sa.Boolean()),
        _needed("created_at", Time),
        sa.PrimaryKeyConstraint("id", name="pk_nova_events"),
    )


def _copy() -> None:
    """Each device becomes a device and its one deployable. Its host's next report adds the rest."""
    for table in ("arqs", "deployable_attributes", "deployables", "accelerator_devices"):
        op.execute(f"DELETE FROM {table}")
    conn = op.get_bind()
    for old in conn.execute(sa.text("SELECT * FROM devices ORDER BY id")).mappings().all():
        shared = {name: old[name] for name in ("uuid", "address", "created_at", "updated_at")}
        facts = {"numa_node": old["numa_node"], "nearest_nics": json.loads(old["nearest_nics"])}
        device_id = _insert(
            "accelerator_devices",
            **shared,
            **{name: old[name] for name in ("host_uuid", "vendor_id", "product_id", "type", "missing")},
            **dict.fromkeys(("faults", "cleared", "vanishings"), "[]"),
            facts=json.dumps(facts),
            disabled=False,
        )
        reported = "SELECT trait FROM provider_traits WHERE provider_uuid = :provider_uuid AND reported"
        deployable_id = _insert(
            "deployables",
            **shared,
            device_id=device_id,
            provider_uuid=old["provider_uuid"],
            part="",
            resource_class=old["resource_class"],
            traits=json.dumps(sorted(conn.scalars(sa.text(reported), dict(old)))),
            handle="{}",
            resets=False,
            retired=False,
            unavailable="it is missing" if old["missing"] else None,
        )
        _insert(
            "deployable_attributes",
            uuid=str(uuid.uuid4()),
            deployable_id=deployable_id,
            name="rc",
            value=old["resource_class"],
            reported=True,
            created_at=old["created_at"],
        )
    kept = "project_id, device_profile_name, device_profile_group_id, instance_uuid, provider_uuid"
    op.execute(
        f"INSERT INTO arqs (uuid, state, origin, created_at, {kept}) "
        f"SELECT r.uuid, 'Bound', 'server', r.created_at, {kept} "
        "FROM accelerator_requests r JOIN devices d ON d.uuid = r.device_uuid ORDER BY r.id"
    )


def _insert(name: str, /, **row: object) -> object:
    table = sa.table(name, *map(sa.column, ["id", *row]))
    op.get_bind().execute(table.insert().values(row))
    return op.get_bind().scalar(sa.select(table.c.id).where(table.c.uuid == row["uuid"]))


def _inspect() -> sa.Inspector:
    return sa.inspect(op.get_bind())


def _needed(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _table(name: str, *parts: Any) -> None:
    _bare_table(
        name,
        _needed("id", Serial),
        _needed("uuid", Uuid),
        *parts,
        _needed("created_at", Time),
        sa.Column("updated_at", Time),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sa.UniqueConstraint("uuid", name=f"uq_{name}_uuid"),
    )


def _bare_table(name: str, *parts: Any) -> None:
    if not _inspect().has_table(name):
        op.create_table(name, *parts)
