"""Tables for flavors, servers, their moves, and what projects hold."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    UniqueConstraint,
    false,
    true,
)

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid, metadata

flavors = Table(
    "flavors",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("flavor_id", Name(), nullable=False, unique=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("description", Text),
    Column("vcpus", Integer, nullable=False),
    Column("ram", Integer, nullable=False),
    Column("disk", Integer, nullable=False),
    Column("ephemeral", Integer, nullable=False),
    Column("swap", Integer, nullable=False),
    Column("is_public", Boolean, nullable=False),
    Column("extra_specs", Json, nullable=False),
)

servers = Table(
    "servers",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), nullable=False),
    Column("description", Name()),
    Column("properties", Json, nullable=False),
    Column("project_id", Name(), nullable=False),
    Column("user_id", Name(), nullable=False),
    Column("image_id", Uuid, nullable=False),
    Column("flavor", Json, nullable=False),  # A copy: the flavor may change or go.
    Column("request", Json, nullable=False),  # What the scheduler is asked.
    Column("request_id", Name(64)),
    Column("phase", Name(16), nullable=False),
    Column("deadline", Time, index=True),
    Column("fault", Text),  # Why it failed, or why it waits.
    Column("host_uuid", Uuid),
    Column("host_name", Name(), index=True),
    Column("zone", Name()),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
    Column("launched_at", Time),
    Column("deleted_at", Time),
    Column("wants_running", Boolean, nullable=False, server_default=true()),
    Column("key_name", Name()),
    Column("group_uuid", Uuid, index=True),
    Column("addresses", Json),
    Column("reservation_id", Name(16), index=True),  # Shared by those that were asked for together.
    Column("in_gang", Boolean, nullable=False, server_default=false()),  # Until its reservation is placed.
    Column("is_optional", Boolean, nullable=False, server_default=false()),  # It is beyond min_count.
    Column("priority", Integer, nullable=False, server_default="0"),
    Column("waits_until", Time),
    Column("failures", Json),  # Of its build: the reason on each host.
    Column("reasoning", Json),  # The scheduler's last word on it.
    Column("lease_time", Integer),
    Column("expires_at", Time, index=True),
    Column("migration_uuid", Uuid),  # Of the move that is under way.
    Index(None, "phase", "id"),
    Index(None, "project_id", "deleted_at", "id"),
)

# A server on a host. A row lives exactly as long as its claim, which can outlast the server.
stays = Table(
    "stays",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), nullable=False, index=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), nullable=False, index=True),
    Column("host_name", Name(), nullable=False),
    Column("zone", Name()),
    Column("consumer_uuid", Uuid, nullable=False),  # The server's own uuid, if this is its home.
    Column("flavor", Json, nullable=False),
    Column("request", Json, nullable=False),
    Column("allocations", Json, nullable=False),
    Column("picks", Json, nullable=False),
    Column("gpus", Json, nullable=False),  # How many of each model.
    Column("reasoning", Json),
    Column("goal", Name(16), nullable=False),  # See compute_api.goals.
    Column("terms", Json, nullable=False),  # What the host needs to know for the goal.
    Column("wanted", Boolean, nullable=False, index=True),  # False once the host should let go.
    Column("version", BigInteger, nullable=False),  # The host's work version that carries the last change.
    Column("progress", Name(16), nullable=False),  # See stays.Progress.
    Column("established", Boolean, nullable=False),  # The host has confirmed that it has all of it.
)

# What only a guest has. The row goes when the server is deleted and no host can still be running it.
guests = Table(
    "guests",
    metadata,
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), primary_key=True),
    Column("image", Json, nullable=False),  # A copy: see guests.Image.
    Column("public_key", Text),
    Column("sealed_user_data", Text),
    Column("has_nic", Boolean, nullable=False),
    Column("address", Name(64), unique=True),  # From the pool.
    Column("network", Json),  # The pool's terms when it gave the address.
)

consoles = Table(
    "consoles",
    metadata,
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), primary_key=True),
    Column("asked", BigInteger, nullable=False),  # This and the next are work versions.
    Column("answered", BigInteger, nullable=False),
    Column("text", Json, nullable=False),
)

migrations = Table(
    "server_migrations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), nullable=False, index=True),
    Column("kind", Name(16), nullable=False),
    Column("status", Name(16), nullable=False, index=True),
    Column("reason", Text),  # Why it failed.
    Column("source_stay", Uuid, nullable=False),
    Column("target_stay", Uuid),
    Column("source_host", Name(), nullable=False),
    Column("target_host", Name()),
    Column("old_flavor_id", BigInteger, nullable=False),
    Column("new_flavor_id", BigInteger, nullable=False),
    Column("project_id", Name()),
    Column("user_id", Name()),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
)

actions = Table(
    "server_actions",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), nullable=False, index=True),
    Column("action", Name(32), nullable=False),
    Column("request_id", Name(64)),
    Column("project_id", Name()),
    Column("user_id", Name()),
    Column("started_at", Time, nullable=False),
    Column("ended_at", Time),
    Column("error", Text),
)

earmarks = Table(
    "earmarks",
    metadata,
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), primary_key=True),  # The first of its gang.
    Column("host_names", Json, nullable=False),
)

key_pairs = Table(
    "key_pairs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("user_id", Name(), nullable=False),
    Column("name", Name(), nullable=False),
    Column("public_key", Text, nullable=False),
    Column("fingerprint", Name(64), nullable=False),
    Column("created_at", Time, nullable=False),
    UniqueConstraint("user_id", "name"),
)

QUOTA_NAMES = ("instances", "cores", "ram", "gpus")
quotas = Table(
    "quotas",
    metadata,
    Column("project_id", Name(), primary_key=True),
    *(Column(f"most_{name}", BigInteger) for name in QUOTA_NAMES),  # None for the default, and -1 for any.
    *(Column(name, BigInteger, nullable=False, server_default="0") for name in QUOTA_NAMES),  # In use.
)

# A server at one size on one host. These outlive it.
usage_periods = Table(
    "usage_periods",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("server_uuid", Uuid, nullable=False, index=True),
    Column("stay_uuid", Uuid, nullable=False),
    Column("project_id", Name(), nullable=False),
    Column("user_id", Name(), nullable=False),
    Column("cores", BigInteger, nullable=False),
    Column("ram", BigInteger, nullable=False),
    Column("gpus", Json, nullable=False),
    Column("started_at", Time, nullable=False),
    Column("ended_at", Time, index=True),
)
