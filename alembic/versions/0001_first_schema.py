"""The first schema."""

import sqlalchemy as sa
from alembic import op

from rackwright_common.db.columns import Blob, Json, Name, Serial, Text, Time, Uuid

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "aggregates",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("zone", Name(255), nullable=True),
        sa.Column("properties", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_aggregates"),
        sa.UniqueConstraint("name", name="uq_aggregates_name"),
        sa.UniqueConstraint("uuid", name="uq_aggregates_uuid"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_aggregates_zone", "aggregates", ["zone"])
    op.create_table(
        "consumers",
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("project_id", Name(255), nullable=True),
        sa.Column("user_id", Name(255), nullable=True),
        sa.Column("is_server", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("uuid", name="pk_consumers"),
    )
    op.create_table(
        "device_profiles",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("description", Name(255), nullable=True),
        sa.Column("groups", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_device_profiles"),
        sa.UniqueConstraint("name", name="uq_device_profiles_name"),
        sa.UniqueConstraint("uuid", name="uq_device_profiles_uuid"),
    )
    op.create_table(
        "events",
        sa.Column("id", Serial, nullable=False),
        sa.Column("kind", Name(32), nullable=False),
        sa.Column("subject_id", Name(64), nullable=False),
        sa.Column("subject_name", Name(255), nullable=True),
        sa.Column("action", Name(64), nullable=False),
        sa.Column("level", Name(16), nullable=False),
        sa.Column("message", Text, nullable=False),
        sa.Column("actor", Name(255), nullable=True),
        sa.Column("request_id", Name(64), nullable=True),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("first_at", Time, nullable=False),
        sa.Column("last_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_events"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_events_last_at", "events", ["last_at"])
    op.create_index("ix_events_subject_id_id", "events", ["subject_id", "id"])
    op.create_index("ix_events_subject_name", "events", ["subject_name"])
    op.create_table(
        "flavors",
        sa.Column("id", Serial, nullable=False),
        sa.Column("flavor_id", Name(255), nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("description", Text, nullable=True),
        sa.Column("vcpus", sa.Integer(), nullable=False),
        sa.Column("ram", sa.Integer(), nullable=False),
        sa.Column("disk", sa.Integer(), nullable=False),
        sa.Column("ephemeral", sa.Integer(), nullable=False),
        sa.Column("swap", sa.Integer(), nullable=False),
        sa.Column("is_public", sa.Boolean(), nullable=False),
        sa.Column("extra_specs", Json, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_flavors"),
        sa.UniqueConstraint("flavor_id", name="uq_flavors_flavor_id"),
        sa.UniqueConstraint("name", name="uq_flavors_name"),
    )
    op.create_table(
        "heartbeats",
        sa.Column("host_uuid", Uuid, nullable=False),
        sa.Column("seen_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("host_uuid", name="pk_heartbeats"),
    )
    op.create_table(
        "host_credentials",
        sa.Column("host_uuid", Uuid, nullable=False),
        sa.Column("host_name", Name(255), nullable=False),
        sa.Column("digest", Name(64), nullable=False),
        sa.PrimaryKeyConstraint("host_uuid", name="pk_host_credentials"),
        sa.UniqueConstraint("digest", name="uq_host_credentials_digest"),
    )
    op.create_table(
        "join_tokens",
        sa.Column("digest", Name(64), nullable=False),
        sa.Column("uses_left", sa.Integer(), nullable=False),
        sa.Column("enable", sa.Boolean(), nullable=False),
        sa.Column("rejoin_host_uuid", Uuid, nullable=True),
        sa.Column("expires_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_join_tokens"),
    )
    op.create_table(
        "ledger_counter",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_ledger_counter"),
    )
    op.create_table(
        "liveness",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("checked_at", Time, nullable=False),
        sa.Column("listening_since", Time, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_liveness"),
    )
    op.create_table(
        "nodes",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=True),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("description", Text, nullable=True),
        sa.Column("driver", Name(64), nullable=False),
        sa.Column("driver_info", Json, nullable=False),
        sa.Column("sealed_secrets", Json, nullable=False),
        sa.Column("inspect_interface", Name(64), nullable=False),
        sa.Column("resource_class", Name(80), nullable=True),
        sa.Column("properties", Json, nullable=False),
        sa.Column("extra", Json, nullable=False),
        sa.Column("provision_state", Name(32), nullable=False),
        sa.Column("target_provision_state", Name(32), nullable=True),
        sa.Column("provision_updated_at", Time, nullable=True),
        sa.Column("step", Name(32), nullable=True),
        sa.Column("deadline", Time, nullable=True),
        sa.Column("power_state", Name(32), nullable=True),
        sa.Column("power_seen_at", Time, nullable=True),
        sa.Column("target_power_state", Name(32), nullable=True),
        sa.Column("last_error", Text, nullable=True),
        sa.Column("inspection_started_at", Time, nullable=True),
        sa.Column("inspection_finished_at", Time, nullable=True),
        sa.Column("host_uuid", Uuid, nullable=True),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_nodes"),
        sa.UniqueConstraint("host_uuid", name="uq_nodes_host_uuid"),
        sa.UniqueConstraint("name", name="uq_nodes_name"),
        sa.UniqueConstraint("uuid", name="uq_nodes_uuid"),
    )
    op.create_table(
        "projects",
        sa.Column("id", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_projects"),
        sa.UniqueConstraint("name", name="uq_projects_name"),
    )
    op.create_table(
        "resource_providers",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("generation", sa.BigInteger(), nullable=False),
        sa.Column("parent_uuid", Uuid, nullable=True),
        sa.Column("root_uuid", Uuid, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_resource_providers"),
        sa.UniqueConstraint("name", name="uq_resource_providers_name"),
        sa.UniqueConstraint("uuid", name="uq_resource_providers_uuid"),
    )
    op.create_index("ix_resource_providers_root_uuid", "resource_providers", ["root_uuid"])
    op.create_table(
        "root_stamps",
        sa.Column("root_uuid", Uuid, nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("root_uuid", name="pk_root_stamps"),
    )
    op.create_index("ix_root_stamps_stamp", "root_stamps", ["stamp"])
    op.create_table(
        "servers",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("description", Name(255), nullable=True),
        sa.Column("properties", Json, nullable=False),
        sa.Column("project_id", Name(255), nullable=False),
        sa.Column("user_id", Name(255), nullable=False),
        sa.Column("image_id", Uuid, nullable=False),
        sa.Column("flavor", Json, nullable=False),
        sa.Column("request", Json, nullable=False),
        sa.Column("request_id", Name(64), nullable=True),
        sa.Column("phase", Name(16), nullable=False),
        sa.Column("deadline", Time, nullable=True),
        sa.Column("fault", Text, nullable=True),
        sa.Column("host_uuid", Uuid, nullable=True),
        sa.Column("host_name", Name(255), nullable=True),
        sa.Column("zone", Name(255), nullable=True),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=False),
        sa.Column("launched_at", Time, nullable=True),
        sa.Column("deleted_at", Time, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_servers"),
        sa.UniqueConstraint("uuid", name="uq_servers_uuid"),
    )
    op.create_index("ix_servers_deadline", "servers", ["deadline"])
    op.create_index("ix_servers_phase_id", "servers", ["phase", "id"])
    op.create_index("ix_servers_project_id_deleted_at_id", "servers", ["project_id", "deleted_at", "id"])
    op.create_table(
        "sign_in_failures",
        sa.Column("digest", Name(64), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("forget_at", Time, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_sign_in_failures"),
    )
    op.create_table(
        "state_files",
        sa.Column("digest", Name(64), nullable=False),
        sa.Column("content", Blob, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_state_files"),
    )
    op.create_table(
        "state_trees",
        sa.Column("digest", Name(64), nullable=False),
        sa.Column("manifest", Json, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_state_trees"),
    )
    op.create_table(
        "tasks",
        sa.Column("kind", Name(64), nullable=False),
        sa.Column("subject", Name(64), nullable=False),
        sa.Column("due_at", Time, nullable=False),
        sa.Column("holder", Uuid, nullable=True),
        sa.Column("woken", sa.Boolean(), nullable=False),
        sa.Column("request_id", Name(64), nullable=True),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("last_error", Text, nullable=True),
        sa.PrimaryKeyConstraint("kind", "subject", name="pk_tasks"),
    )
    op.create_index("ix_tasks_kind_due_at", "tasks", ["kind", "due_at"])
    op.create_table(
        "users",
        sa.Column("id", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("password_hash", Name(255), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_users"),
        sa.UniqueConstraint("name", name="uq_users_name"),
    )
    op.create_table(
        "allocations",
        sa.Column("consumer_uuid", Uuid, nullable=False),
        sa.Column("provider_uuid", Uuid, nullable=False),
        sa.Column("resource_class", Name(255), nullable=False),
        sa.Column("used", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["consumer_uuid"], ["consumers.uuid"], name="fk_allocations_consumer_uuid"),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_allocations_provider_uuid"
        ),
        sa.PrimaryKeyConstraint("consumer_uuid", "provider_uuid", "resource_class", name="pk_allocations"),
    )
    op.create_index("ix_allocations_provider_uuid", "allocations", ["provider_uuid"])
    op.create_table(
        "hosts",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("name", Name(255), nullable=False),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("disabled_reason", Name(255), nullable=True),
        sa.Column("up", sa.Boolean(), nullable=False),
        sa.Column("work_version", sa.BigInteger(), nullable=False),
        sa.Column("joined_at", Time, nullable=False),
        sa.ForeignKeyConstraint(["uuid"], ["resource_providers.uuid"], name="fk_hosts_uuid"),
        sa.PrimaryKeyConstraint("id", name="pk_hosts"),
        sa.UniqueConstraint("name", name="uq_hosts_name"),
        sa.UniqueConstraint("uuid", name="uq_hosts_uuid"),
    )
    op.create_index("ix_hosts_work_version", "hosts", ["work_version"])
    op.create_table(
        "inspection_reports",
        sa.Column("id", Serial, nullable=False),
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("source", Name(16), nullable=False),
        sa.Column("body", Blob, nullable=False),
        sa.Column("received_at", Time, nullable=False),
        sa.Column("processed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_inspection_reports_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_inspection_reports"),
    )
    op.create_index("ix_inspection_reports_node_uuid", "inspection_reports", ["node_uuid"])
    op.create_table(
        "inventories",
        sa.Column("provider_uuid", Uuid, nullable=False),
        sa.Column("resource_class", Name(255), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("reserved", sa.BigInteger(), nullable=False),
        sa.Column("max_unit", sa.BigInteger(), nullable=False),
        sa.Column("allocation_ratio", sa.Double(), nullable=False),
        sa.Column("used", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_inventories_provider_uuid"
        ),
        sa.PrimaryKeyConstraint("provider_uuid", "resource_class", name="pk_inventories"),
    )
    op.create_table(
        "node_identifiers",
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("source", Name(16), nullable=False),
        sa.Column("kind", Name(16), nullable=False),
        sa.Column("value", Name(255), nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_node_identifiers_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("node_uuid", "source", "kind", "value", name="pk_node_identifiers"),
    )
    op.create_index("ix_node_identifiers_value", "node_identifiers", ["value"])
    op.create_table(
        "node_inventories",
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("document", Blob, nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], name="fk_node_inventories_node_uuid", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("node_uuid", name="pk_node_inventories"),
    )
    op.create_table(
        "ports",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("node_uuid", Uuid, nullable=False),
        sa.Column("address", Name(17), nullable=False),
        sa.Column("pxe_enabled", sa.Boolean(), nullable=False),
        sa.Column("extra", Json, nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.ForeignKeyConstraint(["node_uuid"], ["nodes.uuid"], name="fk_ports_node_uuid", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_ports"),
        sa.UniqueConstraint("address", name="uq_ports_address"),
        sa.UniqueConstraint("uuid", name="uq_ports_uuid"),
    )
    op.create_index("ix_ports_node_uuid", "ports", ["node_uuid"])
    op.create_table(
        "provider_aggregates",
        sa.Column("provider_uuid", Uuid, nullable=False),
        sa.Column("aggregate_uuid", Uuid, nullable=False),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_provider_aggregates_provider_uuid"
        ),
        sa.PrimaryKeyConstraint("provider_uuid", "aggregate_uuid", name="pk_provider_aggregates"),
    )
    op.create_index("ix_provider_aggregates_aggregate_uuid", "provider_aggregates", ["aggregate_uuid"])
    op.create_table(
        "provider_traits",
        sa.Column("provider_uuid", Uuid, nullable=False),
        sa.Column("trait", Name(255), nullable=False),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_provider_traits_provider_uuid"
        ),
        sa.PrimaryKeyConstraint("provider_uuid", "trait", name="pk_provider_traits"),
    )
    op.create_table(
        "role_grants",
        sa.Column("user_id", Uuid, nullable=False),
        sa.Column("scope", Uuid, nullable=False),
        sa.Column("role", Name(32), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_role_grants_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "scope", "role", name="pk_role_grants"),
    )
    op.create_table(
        "state_jobs",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("target", Name(255), nullable=False),
        sa.Column("sls", Json, nullable=False),
        sa.Column("test", sa.Boolean(), nullable=False),
        sa.Column("tree_digest", Name(64), nullable=False),
        sa.Column("user_name", Name(255), nullable=True),
        sa.Column("created_at", Time, nullable=False),
        sa.ForeignKeyConstraint(["tree_digest"], ["state_trees.digest"], name="fk_state_jobs_tree_digest"),
        sa.PrimaryKeyConstraint("id", name="pk_state_jobs"),
        sa.UniqueConstraint("uuid", name="uq_state_jobs_uuid"),
    )
    op.create_table(
        "tokens",
        sa.Column("digest", Name(64), nullable=False),
        sa.Column("user_id", Uuid, nullable=False),
        sa.Column("scope", Uuid, nullable=False),
        sa.Column("method", Name(32), nullable=False),
        sa.Column("issued_at", Time, nullable=False),
        sa.Column("expires_at", Time, nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_tokens_user_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("digest", name="pk_tokens"),
    )
    op.create_index("ix_tokens_expires_at", "tokens", ["expires_at"])
    op.create_index("ix_tokens_user_id", "tokens", ["user_id"])
    op.create_table(
        "assignments",
        sa.Column("server_uuid", Uuid, nullable=False),
        sa.Column("host_uuid", Uuid, nullable=False),
        sa.Column("wanted", sa.Boolean(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_assignments_host_uuid"),
        sa.ForeignKeyConstraint(["server_uuid"], ["servers.uuid"], name="fk_assignments_server_uuid"),
        sa.PrimaryKeyConstraint("server_uuid", name="pk_assignments"),
    )
    op.create_index("ix_assignments_host_uuid", "assignments", ["host_uuid"])
    op.create_index("ix_assignments_wanted", "assignments", ["wanted"])
    op.create_table(
        "devices",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("host_uuid", Uuid, nullable=False),
        sa.Column("provider_uuid", Uuid, nullable=False),
        sa.Column("address", Name(16), nullable=False),
        sa.Column("vendor_id", Name(4), nullable=False),
        sa.Column("product_id", Name(4), nullable=False),
        sa.Column("type", Name(16), nullable=False),
        sa.Column("resource_class", Name(255), nullable=False),
        sa.Column("numa_node", sa.Integer(), nullable=True),
        sa.Column("nearest_nics", Json, nullable=False),
        sa.Column("missing", sa.Boolean(), nullable=False),
        sa.Column("created_at", Time, nullable=False),
        sa.Column("updated_at", Time, nullable=True),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_devices_host_uuid"),
        sa.ForeignKeyConstraint(
            ["provider_uuid"], ["resource_providers.uuid"], name="fk_devices_provider_uuid"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_devices"),
        sa.UniqueConstraint("host_uuid", "address", name="uq_devices_host_uuid_address"),
        sa.UniqueConstraint("provider_uuid", name="uq_devices_provider_uuid"),
        sa.UniqueConstraint("uuid", name="uq_devices_uuid"),
    )
    op.create_table(
        "state_results",
        sa.Column("job_uuid", Uuid, nullable=False),
        sa.Column("host_uuid", Uuid, nullable=False),
        sa.Column("status", Name(16), nullable=False),
        sa.Column("deadline", Time, nullable=True),
        sa.Column("total", sa.Integer(), nullable=False),
        sa.Column("changed", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("error", Text, nullable=True),
        sa.Column("states", Json, nullable=True),
        sa.Column("finished_at", Time, nullable=True),
        sa.ForeignKeyConstraint(["host_uuid"], ["hosts.uuid"], name="fk_state_results_host_uuid"),
        sa.ForeignKeyConstraint(["job_uuid"], ["state_jobs.uuid"], name="fk_state_results_job_uuid"),
        sa.PrimaryKeyConstraint("job_uuid", "host_uuid", name="pk_state_results"),
    )
    op.create_index("ix_state_results_deadline", "state_results", ["deadline"])
    op.create_index("ix_state_results_host_uuid_status", "state_results", ["host_uuid", "status"])
    op.create_table(
        "accelerator_requests",
        sa.Column("id", Serial, nullable=False),
        sa.Column("uuid", Uuid, nullable=False),
        sa.Column("instance_uuid", Uuid, nullable=False),
        sa.Column("project_id", Name(255), nullable=False),
        sa.Column("device_uuid", Uuid, nullable=False),
        sa.Column("device_profile_name", Name(255), nullable=True),
        sa.Column("device_profile_group_id", sa.Integer(), nullable=True),
        sa.Column("created_at", Time, nullable=False),
        sa.ForeignKeyConstraint(
            ["device_uuid"], ["devices.uuid"], name="fk_accelerator_requests_device_uuid"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_accelerator_requests"),
        sa.UniqueConstraint("uuid", name="uq_accelerator_requests_uuid"),
    )
    op.create_index(
        "ix_accelerator_requests_device_profile_name", "accelerator_requests", ["device_profile_name"]
    )
    op.create_index("ix_accelerator_requests_device_uuid", "accelerator_requests", ["device_uuid"])
    op.create_index("ix_accelerator_requests_instance_uuid", "accelerator_requests", ["instance_uuid"])
    op.create_index("ix_accelerator_requests_project_id", "accelerator_requests", ["project_id"])
    op.execute("INSERT INTO ledger_counter VALUES (1, 0)")
