"""Tables for devices, device profiles and accelerator requests."""

from sqlalchemy import Boolean, Column, ForeignKey, Integer, Table, UniqueConstraint

from rackwright_common.db.columns import Json, Name, Serial, Time, Uuid, metadata

devices = Table(
    "devices",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), nullable=False),
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), nullable=False, unique=True),
    Column("address", Name(16), nullable=False),
    Column("vendor_id", Name(4), nullable=False),
    Column("product_id", Name(4), nullable=False),
    Column("type", Name(16), nullable=False),
    Column("resource_class", Name(), nullable=False),
    Column("numa_node", Integer),
    Column("nearest_nics", Json, nullable=False),
    Column("missing", Boolean, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
    UniqueConstraint("host_uuid", "address"),
)

device_profiles = Table(
    "device_profiles",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), nullable=False, unique=True),
    Column("description", Name()),
    Column("groups", Json, nullable=False),
    Column("created_at", Time, nullable=False),
)

accelerator_requests = Table(
    "accelerator_requests",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("instance_uuid", Uuid, nullable=False, index=True),
    Column("project_id", Name(), nullable=False, index=True),
    Column("device_uuid", Uuid, ForeignKey("devices.uuid"), nullable=False, index=True),
    Column("device_profile_name", Name(), index=True),  # None if the flavor asked for the class directly.
    Column("device_profile_group_id", Integer),
    Column("created_at", Time, nullable=False),
)
