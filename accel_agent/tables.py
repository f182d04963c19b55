"""Tables for devices, what they offer, device profiles, and who holds what."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Table, UniqueConstraint

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid, metadata

devices = Table(
    "accelerator_devices",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), nullable=False, index=True),
    Column("address", Name(20), nullable=False),
    Column("route", Name()),
    Column("serial", Name()),
    Column("vendor_id", Name(4), nullable=False),
    Column("product_id", Name(4), nullable=False),
    Column("type", Name(16), nullable=False),
    Column("facts", Json, nullable=False),  # See sightings.Facts.
    Column("disabled", Boolean, nullable=False),
    Column("missing", Boolean, nullable=False),
    Column("quarantine", Text),  # Why.
    Column("faults", Json, nullable=False),  # As last reported.
    Column("cleared", Json, nullable=False),  # The ids of faults that no longer count.
    Column("vanishings", Json, nullable=False),  # When, in seconds since 1970.
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

# Each is one unit of a device, and one provider in the ledger.
deployables = Table(
    "deployables",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),  # That of its attach handle, and of its mdev, too.
    Column("device_id", Serial, ForeignKey("accelerator_devices.id"), nullable=False, index=True),
    Column("provider_uuid", Uuid, ForeignKey("resource_providers.uuid"), nullable=False, unique=True),
    Column("part", Name(), nullable=False),  # Empty for the whole device.
    Column("resource_class", Name(), nullable=False),
    Column("vgpu_type", Name()),
    Column("address", Name(20), nullable=False),
    Column("traits", Json, nullable=False),
    Column("handle", Json, nullable=False),  # See sightings.Handle.
    Column("withheld", Text),  # By its host, and why.
    Column("obstacle", Text),  # Why no guest can have it.
    Column("resets", Boolean, nullable=False),
    Column("retired", Boolean, nullable=False, index=True),  # Its device has another shape, but it is held.
    Column("unavailable", Text),  # Why the ledger does not offer it.
    Column("bitstream_id", Uuid),
    Column("program_error", Text),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

attributes = Table(
    "deployable_attributes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("deployable_id", Serial, ForeignKey("deployables.id"), nullable=False),
    Column("name", Name(), nullable=False),
    Column("value", Name(), nullable=False),
    Column("reported", Boolean, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
    UniqueConstraint("deployable_id", "name"),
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

arqs = Table(
    "arqs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("state", Name(16), nullable=False),
    Column("origin", Name(16), nullable=False),  # See arqs.Origin.
    Column("project_id", Name(), nullable=False, index=True),
    Column("device_profile_name", Name(), index=True),  # None if the flavor asked for the class directly.
    Column("device_profile_group_id", Integer),
    Column("wants", Json),  # One unit of its profile's group, for checking a bind that a caller chose.
    Column("instance_uuid", Uuid, index=True),
    Column("provider_uuid", Uuid),
    Column("paired_with", Uuid),  # For a NIC: the provider of the device that it serves.
    Column("reason", Text),  # Why it failed.
    Column("expires_at", Time, index=True),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

# What a host must prepare or clean. A row lives until the host has confirmed that it is clean.
attachments = Table(
    "attachments",
    metadata,
    Column("provider_uuid", Uuid, ForeignKey("deployables.provider_uuid"), primary_key=True),
    Column("host_uuid", Uuid, nullable=False, index=True),
    Column("instance_uuid", Uuid, index=True),
    Column("purpose", Name(16), nullable=False),  # See attachments.Purpose.
    Column("image_uuid", Uuid),
    Column("stage", Name(16), nullable=False),  # See deployables.Stage.
    Column("version", BigInteger, nullable=False),  # The host's work version that carries this stage.
    Column("error", Text),
    Column("deadline", Time, index=True),
)

# Outcomes of binds that an outside Nova has yet to hear of.
nova_events = Table(
    "nova_events",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("arq_uuid", Uuid, nullable=False),
    Column("instance_uuid", Uuid, nullable=False),
    Column("succeeded", Boolean, nullable=False),
    Column("created_at", Time, nullable=False),
)
