"""Servers in full. MariaDB cannot roll these steps back, so each can be repeated."""

import json
from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid

revision = "0005"
down_revision = "0004"
_SIZES = ("instances", "cores", "ram", "gpus")


def upgrade() -> None:
    _widen_servers()
    if "forced_down_at" not in {column["name"] for column in _inspect().get_columns("hosts")}:
        op.add_column("hosts", sa.Column("forced_down_at", Time))
    _create_holdings()
    _create_records()
    for table, *names in (
        ("servers", "group_uuid", "reservation_id", "expires_at", "host_name"),
        ("stays", "server_uuid", "host_uuid", "wanted"),
        ("server_migrations", "server_uuid", "status"),
        ("server_actions", "server_uuid"),
        ("usage_periods", "server_uuid", "ended_at"),
    ):
        for name in names:
            if not _inspect().has_index(table, index := f"ix_{table}_{name}"):
                op.create_index(index, table, [name])
    if _inspect().has_table("assignments"):
        _copy()
        op.drop_table("assignments")


def _widen_servers() -> None:
    present = {column["name"] for column in _inspect().get_columns("servers")}
    for column in (
        sa.Column("wants_running", sa.Boolean(), nullable=False, server_default=sa.true()),
        sa.Column("key_name", Name(255)),
        sa.Column("group_uuid", Uuid),
        sa.Column("addresses", Json),
        sa.Column("reservation_id", Name(16)),
        sa.Column("in_gang", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("is_optional", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("priority", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("waits_until", Time),
        sa.Column("failures", Json),
        sa.Column("reasoning", Json),
        sa.Column("lease_time", sa.Integer()),
        sa.Column("expires_at", Time),
        sa.Column("migration_uuid", Uuid),
    ):
        if column.name not in present:
            op.add_column("servers", column)


def _create_holdings() -> None:
    _table(
        "stays",
        "id",
        *_needed(Serial, "id"),
        *_needed(Uuid, "uuid", "server_uuid", "host_uuid", "consumer_uuid"),
        *_needed(Name(255), "host_name"),
        sa.Column("zone", Name(255)),
        *_needed(Json, "flavor", "request", "allocations", "picks", "gpus", "terms"),
        sa.Column("reasoning", Json),
        *_needed(Name(16), "goal", "progress"),
        *_needed(sa.Boolean(), "wanted", "established"),
        *_needed(sa.BigInteger(), "version"),
        sa.UniqueConstraint("uuid", name="uq_stays_uuid"),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_stays_host_uuid"),
        _of_server("stays"),
    )
    _table(
        "guests",
        "server_uuid",
        *_needed(Uuid, "server_uuid"),
        *_needed(Json, "image"),
        sa.Column("public_key", Text),
        sa.Column("sealed_user_data", Text),
        *_needed(sa.Boolean(), "has_nic"),
        sa.Column("address", Name(64)),
        sa.Column("network", Json),
        sa.UniqueConstraint("address", name="uq_guests_address"),
        _of_server("guests"),
    )
    _table(
        "earmarks",
        "server_uuid",
        *_needed(Uuid, "server_uuid"),
        *_needed(Json, "host_names"),
        _of_server("earmarks"),
    )
    _table(
        "quotas",
        "project_id",
        *_needed(Name(255), "project_id"),
        *(sa.Column(f"most_{name}", sa.BigInteger()) for name in _SIZES),
        *(sa.Column(name, sa.BigInteger(), nullable=False, server_default="0") for name in _SIZES),
    )


def _create_records() -> None:
    _table(
        "consoles",
        "server_uuid",
        *_needed(Uuid, "server_uuid"),
        *_needed(sa.BigInteger(), "asked", "answered"),
        *_needed(Json, "text"),
        _of_server("consoles"),
    )
    _table(
        "server_migrations",
        "id",
        *_needed(Serial, "id"),
        *_needed(Uuid, "uuid", "server_uuid", "source_stay"),
        *_needed(Name(16), "kind", "status"),
        sa.Column("reason", Text),
        sa.Column("target_stay", Uuid),
        *_needed(Name(255), "source_host"),
        *(sa.Column(name, Name(255)) for name in ("target_host", "project_id", "user_id")),
        *_needed(sa.BigInteger(), "old_flavor_id", "new_flavor_id"),
        *_needed(Time, "created_at", "updated_at"),
        sa.UniqueConstraint("uuid", name="uq_server_migrations_uuid"),
        _of_server("server_migrations"),
    )
    _table(
        "server_actions",
        "id",
        *_needed(Serial, "id"),
        *_needed(Uuid, "server_uuid"),
        *_needed(Name(32), "action"),
        sa.Column("request_id", Name(64)),
        *(sa.Column(name, Name(255)) for name in ("project_id", "user_id")),
        *_needed(Time, "started_at"),
        sa.Column("ended_at", Time),
        sa.Column("error", Text),
        _of_server("server_actions"),
    )
    _table(
        "key_pairs",
        "id",
        *_needed(Serial, "id"),
        *_needed(Name(255), "user_id", "name"),
        *_needed(Text, "public_key"),
        *_needed(Name(64), "fingerprint"),
        *_needed(Time, "created_at"),
        sa.UniqueConstraint("user_id", "name", name="uq_key_pairs_user_id_name"),
    )
    _table(
        "usage_periods",
        "id",
        *_needed(Serial, "id"),
        *_needed(Uuid, "server_uuid", "stay_uuid"),
        *_needed(Name(255), "project_id", "user_id"),
        *_needed(sa.BigInteger(), "cores", "ram"),
        *_needed(Json, "gpus"),
        *_needed(Time, "started_at"),
        sa.Column("ended_at", Time),
    )


def _copy() -> None:
    """Each assignment becomes a stay. What servers hold is counted towards quotas and usage."""
    for table in ("stays", "quotas", "usage_periods"):
        op.execute(f"DELETE FROM {table}")
    op.execute(
        "UPDATE servers SET group_uuid = (SELECT c.group_uuid FROM consumers c WHERE c.uuid = servers.uuid)"
    )
    used = defaultdict[str, Counter[str]](Counter)
    query = "SELECT s.*, a.wanted, a.version FROM servers s LEFT JOIN assignments a ON a.server_uuid = s.uuid"
    for server in _rows(f"{query} ORDER BY s.id"):
        request = json.loads(server["request"])
        if request.get("group_uuid") and not server["group_uuid"]:
            change = sa.text("UPDATE servers SET group_uuid = :group WHERE uuid = :uuid")
            op.get_bind().execute(change, {"group": request["group_uuid"], "uuid": server["uuid"]})
        gpus = _gpus_asked_for(request) if server["version"] is None else _add_stay(server)
        sizes = {
            "cores": request["resources"].get("VCPU", 0),
            "ram": request["resources"].get("MEMORY_MB", 0),
        }
        if server["wanted"]:
            used[server["project_id"]].update(instances=1, gpus=sum(gpus.values()), **sizes)
        if server["launched_at"]:
            _insert(
                "usage_periods",
                **dict.fromkeys(("server_uuid", "stay_uuid"), server["uuid"]),
                **{name: server[name] for name in ("project_id", "user_id")},
                **sizes,
                gpus=json.dumps(gpus),
                started_at=server["launched_at"],
                ended_at=None if server["wanted"] else server["updated_at"],
            )
    for project_id, sums in used.items():
        _insert("quotas", project_id=project_id, **sums)


def _add_stay(server: Any) -> Counter[str]:
    """Returns its GPUs, by model."""
    allocations, picks, gpus = defaultdict[str, dict[str, int]](dict), [], Counter[str]()
    for row in _rows(
        "SELECT a.*, d.type, d.vendor_id, d.product_id, d.facts, u.address, q.paired_with, "
        "q.device_profile_group_id FROM allocations a "
        "LEFT JOIN deployables u ON u.provider_uuid = a.provider_uuid "
        "LEFT JOIN accelerator_devices d ON d.id = u.device_id "
        "LEFT JOIN arqs q ON q.provider_uuid = a.provider_uuid AND q.instance_uuid = a.consumer_uuid "
        "WHERE a.consumer_uuid = :uuid",
        uuid=server["uuid"],
    ):
        allocations[row["provider_uuid"]][row["resource_class"]] = row["used"]
        model = "unknown"
        if row["address"]:
            model = json.loads(row["facts"]).get("model") or f"{row['vendor_id']}:{row['product_id']}"
            pick = {name: row[name] for name in ("provider_uuid", "address", "paired_with")}
            picks.append(pick | {"group": row["device_profile_group_id"]})
        if row["resource_class"] in ("PGPU", "VGPU") or row["type"] == "GPU":
            gpus[model] += row["used"]
    _insert(
        "stays",
        **dict.fromkeys(("uuid", "server_uuid", "consumer_uuid"), server["uuid"]),
        **{name: server[name] for name in ("host_uuid", "host_name", "zone", "flavor", "request", "version")},
        allocations=json.dumps(allocations),
        picks=json.dumps(picks),
        gpus=json.dumps(gpus),
        goal="run",
        terms="{}",
        wanted=bool(server["wanted"]),
        progress="answered" if server["launched_at"] else "ordered",
        established=bool(server["launched_at"]),
    )
    return gpus


def _gpus_asked_for(request: Any) -> Counter[str]:
    """Which ones a deleted server had was not kept."""
    asks = [
        *request["resources"].items(),
        *((ask["resource_class"], ask["count"]) for ask in request.get("devices", ())),
    ]
    return +Counter(unknown=sum(count for name, count in asks if name in ("PGPU", "VGPU")))


def _rows(query: str, **values: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values).mappings())


def _insert(name: str, /, **row: object) -> None:
    op.get_bind().execute(sa.table(name, *map(sa.column, row)).insert().values(row))


def _inspect() -> sa.Inspector:
    return sa.inspect(op.get_bind())


def _needed(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _of_server(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["server_uuid"], ["servers.uuid"], name=f"fk_{table}_server_uuid")


def _table(name: str, key: str, *parts: Any) -> None:
    if not _inspect().has_table(name):
        op.create_table(name, *parts, sa.PrimaryKeyConstraint(key, name=f"pk_{name}"))
