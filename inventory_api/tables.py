"""Tables for nodes and what is known about them."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Table

from rackwright_common.db.columns import Blob, Json, Name, Serial, Text, Time, Uuid, metadata

nodes = Table(
    "nodes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), unique=True),
    Column("revision", BigInteger, nullable=False),  # Raised by every change.
    Column("description", Text),
    Column("driver", Name(64), nullable=False),
    Column("driver_info", Json, nullable=False),  # With secrets masked.
    Column("sealed_secrets", Json, nullable=False),  # The masked values, each encrypted.
    Column("inspect_interface", Name(64), nullable=False),
    Column("resource_class", Name(80)),
    Column("properties", Json, nullable=False),
    Column("extra", Json, nullable=False),
    Column("provision_state", Name(32), nullable=False),
    Column("target_provision_state", Name(32)),
    Column("provision_updated_at", Time),
    Column("step", Name(32)),  # What is being done to it now.
    Column("deadline", Time),
    Column("power_state", Name(32)),
    Column("power_seen_at", Time),
    Column("target_power_state", Name(32)),
    Column("last_error", Text),
    Column("inspection_started_at", Time),
    Column("inspection_finished_at", Time),
    Column("host_uuid", Uuid, unique=True),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

ports = Table(
    "ports",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), nullable=False, index=True),
    Column("address", Name(17), nullable=False, unique=True),
    Column("pxe_enabled", Boolean, nullable=False),
    Column("extra", Json, nullable=False),
    Column("created_at", Time, nullable=False),
)

node_identifiers = Table(
    "node_identifiers",
    metadata,
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("source", Name(16), primary_key=True),
    Column("kind", Name(16), primary_key=True),
    Column("value", Name(), primary_key=True),
    Index(None, "value"),
)

node_inventories = Table(
    "node_inventories",
    metadata,
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("document", Blob, nullable=False),
)
