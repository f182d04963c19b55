"""Tables for the ledger, hosts and aggregates. All that a decision rests on changes under its lock."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Table, false

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid, metadata

ledger_counter = Table(
    "ledger_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("count", BigInteger, nullable=False),
    # The count at the last change of aggregates' names or metadata, or of the custom names.
    Column("catalog", BigInteger, nullable=False, server_default="0"),
)

providers = Table(
    "resource_providers",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("generation", BigInteger, nullable=False),
    Column("parent_uuid", Uuid),
    Column("root_uuid", Uuid, nullable=False, index=True),
    Column("keeper", Name(16)),  # What it stands for, unless it was made through the Placement API.
    Column("position", Text),  # A device's place in its host: see scheduler.positions.
    Column("spent", Boolean),  # Whether it awaits cleaning. None if it needs none between users.
)

# No foreign key: the row of a deleted provider stays, so that snapshots learn that it is gone.
root_stamps = Table(
    "root_stamps",
    metadata,
    Column("root_uuid", Uuid, primary_key=True),
    Column("stamp", BigInteger, nullable=False, index=True),  # The count at its last change of any kind.
    Column("revision", BigInteger, nullable=False),  # The count at its last change other than a claim.
    Column("consumers", Integer, nullable=False, server_default="0"),  # Those that have it as their host.
    Column("building", Integer, nullable=False, server_default="0"),
)

inventories = Table(
    "inventories",
    metadata,
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), primary_key=True),
    Column("resource_class", Name(), primary_key=True),
    Column("total", BigInteger, nullable=False),
    Column("reserved", BigInteger, nullable=False),
    Column("max_unit", BigInteger, nullable=False),
    Column("allocation_ratio", Double, nullable=False),
    Column("used", BigInteger, nullable=False),  # The sum of its allocations.
    Column("min_unit", BigInteger, nullable=False, server_default="1"),
    Column("step_size", BigInteger, nullable=False, server_default="1"),
    Column("edited", Boolean, nullable=False, server_default=false()),  # Through the Placement API.
)

provider_traits = Table(
    "provider_traits",
    metadata,
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), primary_key=True),
    Column("trait", Name(), primary_key=True, index=True),
    Column("reported", Boolean, nullable=False, server_default=false()),  # The next report may take it away.
)

custom_classes = Table("custom_classes", metadata, Column("name", Name(), primary_key=True))
custom_traits = Table("custom_traits", metadata, Column("name", Name(), primary_key=True))

consumers = Table(
    "consumers",
    metadata,
    Column("uuid", Uuid, primary_key=True),
    Column("project_id", Name(), index=True),
    Column("user_id", Name()),
    Column("is_server", Boolean, nullable=False),
    Column("generation", BigInteger, nullable=False, server_default="1"),
    Column("consumer_type", Name()),
    Column("host_uuid", Uuid, index=True),  # The root provider that it runs on.
    Column("group_uuid", Uuid, index=True),
    Column("building", Boolean, nullable=False, server_default=false()),
)

groups = Table(
    "server_groups",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), nullable=False),
    Column("project_id", Name(), nullable=False, index=True),  # Empty for the system's scope.
    Column("user_id", Name()),
    Column("policy", Name(32), nullable=False),
    Column("max_server_per_host", Integer, nullable=False),
)

receipts = Table(
    "schedule_receipts",
    metadata,
    Column("key_digest", Name(64), primary_key=True),  # Of the project and the idempotency key.
    Column("request_digest", Name(64), nullable=False),
    Column("reply", Json, nullable=False),
    Column("expires_at", Time, nullable=False, index=True),
)

allocations = Table(
    "allocations",
    metadata,
    Column("consumer_uuid", Uuid, ForeignKey("consumers.uuid"), primary_key=True),
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), primary_key=True, index=True),
    Column("resource_class", Name(), primary_key=True),
    Column("used", BigInteger, nullable=False),
)

hosts = Table(
    "hosts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, ForeignKey("resource_providers.uuid"), nullable=False, unique=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("enabled", Boolean, nullable=False),
    Column("disabled_reason", Name()),
    Column("up", Boolean, nullable=False),
    Column("work_version", BigInteger, nullable=False, index=True),
    Column("joined_at", Time, nullable=False),
    Column("forced_down", Boolean, nullable=False, server_default=false()),
    Column("forced_down_at", Time),  # When that was last said.
    Column("address", Name(64)),
    Column("capabilities", Text),  # JSON, kept as text so that equal hosts are known without parsing.
    Column("failed_builds", Integer, nullable=False, server_default="0"),
    Column("failed_at", Time),
    # The work version at the last change that was more than a state job.
    Column("workload_version", BigInteger, nullable=False, server_default="0"),
    Column("never_enabled", Boolean, nullable=False, server_default=false()),
    Column("converged", Boolean, nullable=False, server_default=false()),  # Its last highstate succeeded.
    Column("agent_version", Name(64)),
    # After a restore: that of its workloads in the backup, until the host shows that it has the same.
    Column("restored_digest", Name(64)),
)

control_services = Table(
    "control_services",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("host", Name(), nullable=False),
    Column("program", Name(64), nullable=False),
    Column("seen_at", Time, nullable=False),
)

heartbeats = Table(
    "heartbeats",
    metadata,
    Column("host_uuid", Uuid, primary_key=True),
    Column("seen_at", Time, nullable=False),
)

liveness = Table(
    "liveness",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("checked_at", Time, nullable=False),
    Column("listening_since", Time, nullable=False),
)

aggregates = Table(
    "aggregates",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("zone", Name(), index=True),
    Column("properties", Json, nullable=False),  # Its metadata, apart from the zone.
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
    sqlite_autoincrement=True,
)

provider_aggregates = Table(
    "provider_aggregates",
    metadata,
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), primary_key=True),
    Column("aggregate_uuid", Uuid, primary_key=True, index=True),
)
