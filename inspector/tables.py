"""The table of reports as they were received."""

from sqlalchemy import Boolean, Column, ForeignKey, Table

from rackwright_common.db.columns import Blob, Name, Serial, Time, Uuid, metadata

inspection_reports = Table(
    "inspection_reports",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("node_uuid", Uuid, ForeignKey("nodes.uuid", ondelete="CASCADE"), nullable=False, index=True),
    Column("source", Name(16), nullable=False),  # "ramdisk" or "host".
    Column("body", Blob, nullable=False),
    Column("received_at", Time, nullable=False),
    Column("processed", Boolean, nullable=False),
)
