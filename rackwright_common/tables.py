"""Tables for users, credentials, keys, processes, tasks, leases and events."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid, metadata

projects = Table(
    "projects",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("name", Name(), nullable=False, unique=True),
)

users = Table(
    "users",
    metadata,
    Column("id", Uuid, primary_key=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("password_hash", Name(), nullable=False),
    Column("enabled", Boolean, nullable=False),
)

role_grants = Table(
    "role_grants",
    metadata,
    Column("user_id", Uuid, ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
    Column("scope", Uuid, primary_key=True),  # A project's id, or "system".
    Column("role", Name(32), primary_key=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("user_id", Uuid, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("scope", Uuid, nullable=False),
    Column("method", Name(32), nullable=False),
    Column("issued_at", Time, nullable=False),
    Column("expires_at", Time, nullable=False, index=True),
)

sign_in_failures = Table(
    "sign_in_failures",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("forget_at", Time, nullable=False),
)

join_tokens = Table(
    "join_tokens",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("uses_left", Integer, nullable=False),
    Column("enable", Boolean, nullable=False),
    Column("rejoin_host_uuid", Uuid),
    Column("node_uuid", Uuid),  # Only this node's machine may use it.
    Column("expires_at", Time, nullable=False),
    Column("aggregates", Json),  # The uuids of those that its hosts are put in.
)

certificate_authority = Table(
    "certificate_authority",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("certificate", Text, nullable=False),
    Column("sealed_key", Text, nullable=False),
)

host_credentials = Table(
    "host_credentials",
    metadata,
    Column("host_uuid", Uuid, primary_key=True),
    Column("host_name", Name(), nullable=False),
    Column("digest", Name(64), nullable=False, unique=True),
)

revoked_credentials = Table("revoked_credentials", metadata, Column("digest", Name(64), primary_key=True))

# One row: the id of the key that secrets are encrypted with.
site_key = Table(
    "site_key",
    metadata,
    Column("name", Name(32), primary_key=True),
    Column("key_id", Name(32), nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("kind", Name(64), primary_key=True),
    Column("subject", Name(64), primary_key=True),
    Column("due_at", Time, nullable=False),  # While a worker holds the task, the end of its lease.
    Column("holder", Uuid),
    Column("woken", Boolean, nullable=False),  # Since the holder began, so the task must run once more.
    Column("request_id", Name(64)),
    Column("failures", Integer, nullable=False),
    Column("last_error", Text),
    Index(None, "kind", "due_at"),
)

events = Table(
    "events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("kind", Name(32), nullable=False),
    Column("subject_id", Name(64), nullable=False),
    Column("subject_name", Name(), index=True),
    Column("action", Name(64), nullable=False),
    Column("level", Name(16), nullable=False),
    Column("message", Text, nullable=False),
    Column("actor", Name()),
    Column("request_id", Name(64)),
    Column("count", Integer, nullable=False),
    Column("first_at", Time, nullable=False),
    Column("last_at", Time, nullable=False, index=True),
    Column("details", Json),  # What a program would otherwise have to read out of the message.
    Column("unsent", Integer, nullable=False, server_default="0"),  # See events.Unsent.
    Index(None, "subject_id", "id"),
    Index(None, "unsent", "id"),
    sqlite_autoincrement=True,
)

event_sinks = Table(
    "event_sinks",
    metadata,
    Column("name", Name(32), primary_key=True),
    Column("after_id", BigInteger, nullable=False),  # The last event before it was first switched on.
)

processes = Table(
    "processes",
    metadata,
    Column("uuid", Uuid, primary_key=True),
    Column("machine", Name(), nullable=False),
    Column("service", Name(64), nullable=False),
    Column("version", Name(64), nullable=False),
    Column("state_path", Json, nullable=False),
    Column("key_ids", Json, nullable=False),  # In the order of its key file.
    Column("pid", Integer, nullable=False),
    Column("clock_ahead", Double, nullable=False),  # Of the database's, in seconds.
    Column("seen_at", Time, nullable=False),
)

singletons = Table(
    "singletons",
    metadata,
    Column("name", Name(64), primary_key=True),
    Column("holder", Name(), nullable=False),
    Column("until", Time, nullable=False),
)
