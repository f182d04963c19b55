"""The table of inspection rules."""

from sqlalchemy import Boolean, Column, Integer, Table

from rackwright_common.db.columns import Json, Name, Serial, Text, Time, Uuid, metadata

inspection_rules = Table(
    "inspection_rules",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("dialect", Name(16), nullable=False),
    Column("description", Name()),
    Column("scope", Name()),
    Column("priority", Integer, nullable=False),
    Column("sensitive", Boolean, nullable=False),
    Column("shown", Json, nullable=False),  # Its conditions and actions, without their secrets.
    Column("sealed", Text),  # The whole of them, encrypted, if that is more than is shown.
    Column("created_at", Time, nullable=False),
    Column("updated_at", Time),
)
