"""Tables for snapshots of the tree, jobs and their results."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, Table

from rackwright_common.db.columns import Blob, Json, Name, Serial, Text, Time, Uuid, metadata

state_files = Table(
    "state_files",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("content", Blob, nullable=False),
)

state_trees = Table(
    "state_trees",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("manifest", Json, nullable=False),  # From environment to path to the file's digest.
)

state_jobs = Table(
    "state_jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("target", Name(), nullable=False),
    Column("sls", Json, nullable=False),  # Empty for whatever top.sls gives each host.
    Column("test", Boolean, nullable=False),
    Column("tree_digest", Name(64), ForeignKey("state_trees.digest"), nullable=False),
    Column("user_name", Name()),
    Column("created_at", Time, nullable=False),
)

state_results = Table(
    "state_results",
    metadata,
    Column("job_uuid", Uuid, ForeignKey("state_jobs.uuid"), primary_key=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), primary_key=True),
    Column("status", Name(16), nullable=False),
    Column("deadline", Time, index=True),
    Column("total", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("error", Text),
    Column("states", Json),
    Column("finished_at", Time),
    Index(None, "host_uuid", "status"),
)
