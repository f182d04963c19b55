"""Tables for nodes, what is known about them, and images."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, false

from rackwright_common.db.columns import Blob, Bytes, Json, Name, Serial, Text, Time, Uuid, metadata

# Columns that a migration added cannot be NOT NULL without a default. Those of JSON are never null.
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
    Column("unconfirmed_keys", Json),  # The addresses in driver_info that came from a callback.
    Column("inspect_interface", Name(64), nullable=False),
    Column("boot_interface", Name(64)),  # None for the driver's first, as with the next.
    Column("deploy_interface", Name(64)),
    Column("resource_class", Name(80)),
    Column("properties", Json, nullable=False),
    Column("extra", Json, nullable=False),
    Column("traits", Json),
    Column("inspected_traits", Json),  # Those of them that the last inspection gave.
    Column("provision_state", Name(32), nullable=False),
    Column("target_provision_state", Name(32)),
    Column("provision_updated_at", Time),
    Column("step", Name(32), index=True),  # What is being done to it now.
    Column("intent", Json),  # The terms of that work: see states.Intent.
    Column("deadline", Time),
    Column("power_state", Name(32)),
    Column("power_seen_at", Time),
    Column("power_failures", Integer, nullable=False, server_default="0"),
    Column("target_power_state", Name(32)),
    Column("last_error", Text),
    Column("inspection_started_at", Time),
    Column("inspection_finished_at", Time),  # Of the last one that succeeded.
    Column("inspection_ended_at", Time),
    Column("inspection_error", Text),
    Column("replacing", Boolean, nullable=False, server_default=false()),  # Until it is inspected again.
    Column("agent_token_digest", Name(64)),
    Column("sealed_agent_token", Text),  # Only while commands are sent to the ramdisk.
    Column("driver_internal_info", Json),
    Column("installed", Boolean, nullable=False, server_default=false()),  # From our write until our erase.
    Column("adopted", Boolean, nullable=False, server_default=false()),  # Active, but not by our deploy.
    Column("host_uuid", Uuid, unique=True),
    Column("instance_uuid", Uuid, index=True, unique=True),
    Column("instance_info", Json),  # With secrets masked.
    Column("sealed_instance_info", Json),
    Column("allocation_uuid", Uuid),
    Column("maintenance", Boolean, nullable=False, server_default=false()),
    Column("maintenance_reason", Text),
    Column("fault", Name(32)),
    Column("retired", Boolean, nullable=False, server_default=false()),
    Column("retired_reason", Text),
    Column("protected", Boolean, nullable=False, server_default=false()),
    Column("protected_reason", Text),
    Column("automated_clean", Boolean),
    Column("chassis_uuid", Uuid, index=True),
    Column("parent_node", Uuid, index=True),
    Column("conductor_group", Name(), nullable=False, server_default=""),
    Column("shard", Name()),
    Column("owner", Name()),
    Column("lessee", Name()),
    Column("network_data", Json),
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
    Column("name", Name(), index=True, unique=True),
    Column("pxe_enabled", Boolean, nullable=False),
    Column("portgroup_uuid", Uuid, index=True),
    Column("local_link_connection", Json),
    Column("physical_network", Name(64)),
    Column("is_smartnic", Boolean, nullable=False, server_default=false()),
    Column("extra", Json, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

port_groups = Table(
    "port_groups",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), nullable=False, index=True),
    Column("name", Name(), unique=True),
    Column("address", Name(17), unique=True),
    Column("mode", Name(), nullable=False),
    Column("standalone_ports_supported", Boolean, nullable=False),
    Column("properties", Json, nullable=False),
    Column("extra", Json, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

chassis = Table(
    "chassis",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("description", Name()),
    Column("extra", Json, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

# What was last ordered for a node. It stays for a rebuild, until the node is released.
deployments = Table(
    "deployments",
    metadata,
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("image_name", Name(), nullable=False),
    Column("image_uuid", Uuid),  # None for a URL.
    Column("sealed_image", Text, nullable=False),  # A URL may hold a password.
    Column("sealed_config_drive", Text),
    Column("disk", Json),  # Hints that tell the disk last written, and those that it was chosen by.
    Column("is_whole", Boolean, nullable=False, server_default=false()),  # The system on that disk.
    Column("joining", Json),  # The terms on which it joins as a host, if it is to.
    Column("stage", Name(16)),  # How far that has come.
    Column("join_by", Time),
)

node_allocations = Table(
    "node_allocations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), unique=True),
    Column("node_uuid", Uuid),
    Column("state", Name(16), nullable=False),
    Column("last_error", Text),
    Column("resource_class", Name(80)),
    Column("traits", Json, nullable=False),
    Column("candidate_nodes", Json, nullable=False),
    Column("owner", Name()),
    Column("extra", Json, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

conductors = Table(
    "conductors",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("hostname", Name(), nullable=False, unique=True),
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time, nullable=False),
)

gates = Table(
    "inventory_gates",
    metadata,
    Column("name", Name(32), primary_key=True),
    Column("opens_at", Time),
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

inspection_reports = Table(
    "inspection_reports",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), nullable=False, index=True),
    Column("source", Name(16), nullable=False),
    Column("body", Blob, nullable=False),  # Without the ramdisk's logs.
    Column("digest", Name(64)),
    Column("received_at", Time, nullable=False),
    Column("processed", Boolean, nullable=False),
)

ramdisk_logs = Table(
    "ramdisk_logs",
    metadata,
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("archive", Bytes, nullable=False),
)

node_inventories = Table(
    "node_inventories",
    metadata,
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), primary_key=True),
    Column("document", Blob, nullable=False),
    Column("summary", Json),  # What machines are compared by. Null if it has yet to be worked out.
)

images = Table(
    "images",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("name", Name(), index=True),
    Column("status", Name(16), nullable=False),
    Column("owner", Name()),
    Column("visibility", Name(16), nullable=False),
    Column("protected", Boolean, nullable=False),
    Column("os_hidden", Boolean, nullable=False),
    Column("disk_format", Name(16)),
    Column("container_format", Name(16)),
    Column("min_disk", Integer, nullable=False),
    Column("min_ram", Integer, nullable=False),
    Column("tags", Json, nullable=False),
    Column("properties", Json, nullable=False),
    Column("size", BigInteger),
    Column("checksum", Name(32)),  # MD5, which old clients compare.
    Column("os_hash_value", Name(128)),  # SHA-512.
    Column("sha256", Name(64)),  # To check a deploy's against. None if it was uploaded before 0008.
    Column("data_id", Uuid),  # None if its data is a file.
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)

image_chunks = Table(
    "image_chunks",
    metadata,
    Column("data_id", Uuid, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("written_at", Time, nullable=False),
    Column("content", Bytes, nullable=False),
)

# Not a property of the image, since whoever may upload images must not choose what hosts run as root.
agent_bundles = Table(
    "agent_bundles",
    metadata,
    Column("architecture", Name(32), primary_key=True),
    Column("image_uuid", Uuid, nullable=False),
)
