"""Tables for snapshots of the tree and the pillar, jobs, their results, and what is known of each host."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, Table, false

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
    Column("manifest", Json, nullable=False),  # See host.layout.Manifest.
    Column("used_at", Time),
)

state_pillars = Table(
    "state_pillars",
    metadata,
    Column("digest", Name(64), primary_key=True),
    Column("sealed", Text, nullable=False),
    Column("used_at", Time, nullable=False),
)

state_jobs = Table(
    "state_jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("uuid", Uuid, nullable=False, unique=True),
    Column("target", Name(), nullable=False),  # Cut short if need be. The hosts are in the results.
    Column("sls", Json, nullable=False),  # Empty for whatever top.sls gives each host.
    Column("test", Boolean, nullable=False),
    Column("tree_digest", Name(64), ForeignKey("state_trees.digest"), nullable=False),
    Column("user_name", Name()),
    Column("created_at", Time, nullable=False),
    Column("matcher", Name(16), nullable=False, server_default="glob"),
    Column("function", Name(), nullable=False, server_default="state.apply"),
    Column("arguments", Json),  # As they may be shown.
    Column("sealed_words", Text),  # As they are given to the function.
    Column("is_highstate", Boolean, nullable=False, server_default=false()),
    Column("purpose", Name(16), nullable=False, server_default="request", index=True),  # See jobs.Purpose.
    Column("pillar_digest", Name(64)),
    Column("options", Json),  # For the engine.
    Column("timeout", Integer, nullable=False, server_default="3600"),
    Column("expiry", Integer, nullable=False, server_default="3600"),
    Column("rollout", Json),  # See rollout_terms.Terms.
    Column("cancelled", Boolean, nullable=False, server_default=false()),
    Column("stopped", Text),  # Why no more hosts begin.
)

state_results = Table(
    "state_results",
    metadata,
    Column("job_uuid", Uuid, ForeignKey("state_jobs.uuid"), primary_key=True),
    Column("host_uuid", Uuid, primary_key=True),  # No foreign key: it outlives a host that is retired.
    Column("host_name", Name(), nullable=False, server_default=""),
    Column("status", Name(16), nullable=False, index=True),
    Column("deadline", Time, index=True),
    Column("total", Integer, nullable=False),
    Column("changed", Integer, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("error", Text),
    Column("states", Json),
    Column("finished_at", Time),
    Column("sealed_returned", Text),  # From a function that gives no states.
    Column("retcode", Integer),
    Column("fold", Name(64)),  # Equal for results that read the same.
    Column("note", Text),  # What it waits for, or a warning.
    Column("pillar_error", Text),  # The host is not told, since it may quote another's pillar.
    Column("step", Integer, nullable=False, server_default="0"),  # See host.protocol.Step.
    Column("started_at", Time),  # Of its step.
    # The rest is for rollouts.
    Column("zone", Name()),
    Column("admitted_at", Time),
    Column("was_enabled", Boolean, nullable=False, server_default=false()),  # It was enabled until its turn.
    Column("gpus", Json),  # Before the reboot: the kernel's driver for each, by its uuid.
    Index(None, "host_uuid", "status"),
)

state_hosts = Table(
    "state_hosts",
    metadata,
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), primary_key=True),
    Column("grains", Json),  # As last reported.
    Column("approved", Json),  # See facts.Claims.
    Column("highstate_job", Uuid),
    Column("highstate_status", Name(16)),
    Column("highstate_at", Time),
    Column("drift_job", Uuid),
    Column("drift", Json),  # The states that the last test would change, or that failed in it.
    Column("drift_error", Text),
    Column("drift_at", Time),
)

state_mine = Table(
    "state_mine",
    metadata,
    Column("function", Name(), primary_key=True),
    Column("host_uuid", Uuid, ForeignKey("hosts.uuid"), primary_key=True, index=True),
    Column("value", Text, nullable=False),  # Sealed if it has `readers`.
    Column("readers", Json),  # A target and its matcher.
)
