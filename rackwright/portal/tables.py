"""The portal's own table."""

from sqlalchemy import Column, Table

from rackwright_common.db.columns import Name, Uuid, metadata

# Not a property of the image, since whoever may upload images must not choose what hosts run as root.
agent_bundles = Table(
    "agent_bundles",
    metadata,
    Column("architecture", Name(32), primary_key=True),
    Column("image_uuid", Uuid, nullable=False),
)
