"""Tables for flavors and servers."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table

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
    Column("fault", Text),
    Column("host_uuid", Uuid),
    Column("host_name", Name()),
    Column("zone", Name()),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
    Column("launched_at", Time),
    Column("deleted_at", Time),
    Index(None, "phase", "id"),
    Index(None, "project_id", "deleted_at", "id"),
)

# A row lives exactly as long as the server's claim, which can outlast the server.
assignments = Table(
    "assignments",
    metadata,
    Column("server_uuid", Uuid, ForeignKey("servers.uuid"), primary_key=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), nullable=False, index=True),
    Column("wanted", Boolean, nullable=False, index=True),  # False once the host should let go.
    Column("version", BigInteger, nullable=False),  # The host's work version that carries this change.
)
