"""Tables for the ledger, hosts and aggregates. All but `heartbeats` and `liveness` change under its lock."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Table

from rackwright_common.db.columns import Json, Name, Serial, Time, Uuid, metadata

ledger_counter = Table(
    "ledger_counter",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("count", BigInteger, nullable=False),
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
)

# No foreign key: the row of a deleted provider stays, so that snapshots learn that it is gone.
root_stamps = Table(
    "root_stamps",
    metadata,
    Column("root_uuid", Uuid, primary_key=True),
    Column("stamp", BigInteger, nullable=False, index=True),  # The count at its last change of any kind.
    Column("revision", BigInteger, nullable=False),  # The count at its last change other than a claim.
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
)

provider_traits = Table(
    "provider_traits",
    metadata,
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), primary_key=True),
    Column("trait", Name(), primary_key=True),
)

consumers = Table(
    "consumers",
    metadata,
    Column("uuid", Uuid, primary_key=True),
    Column("project_id", Name()),
    Column("user_id", Name()),
    Column("is_server", Boolean, nullable=False),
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
