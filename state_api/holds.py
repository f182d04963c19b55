"""A rollout's hold on a host that it drains. It enables only a host that a rollout disabled."""

import sqlalchemy as sa

from accel_agent import devices
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from scheduler import hosts
from state_api import parts
from state_api.host.protocol import Step
from state_api.parts import Status
from state_api.tables import state_jobs, state_results

_OURS = "State job "
_LEFT_DISABLED = "It stays disabled until a retry succeeds, or you enable it."
_FOR_GUESTS = (None, "vfio-pci")  # A GPU that a guest had may rightly come back with either.


def held(conn: sa.Connection) -> set[str]:
    """The uuids of the hosts that some rollout is at work on."""
    is_held = state_results.c.gpus.is_not(None), state_results.c.status.in_(parts.ACTIVE)
    return set(conn.scalars(sa.select(state_results.c.host_uuid).where(*is_held)))


def begin(conn: sa.Connection, job: Row, part: Row) -> None:
    """One that an earlier rollout failed on may be taken over, with the GPUs that it had before that."""
    host = hosts.get(conn, part.host_uuid)
    gpus = {
        each.uuid: each.facts.get("kernel_driver")
        for each in devices.on_host(conn, host.uuid)
        if each.type == "GPU" and not (each.missing or each.quarantine)
    }
    is_ours = host.enabled
    if (host.disabled_reason or "").startswith(_OURS):
        query = sa.select(
            state_results.c.gpus, state_results.c.step, state_jobs.c.function, state_jobs.c.arguments
        )
        its = (
            state_results.c.host_uuid == host.uuid,
            state_jobs.c.uuid == host.disabled_reason[len(_OURS) :][:36],
        )
        earlier = conn.execute(query.join_from(state_results, state_jobs).where(*its)).first()
        if is_ours := _makes_good(job, earlier):
            gpus |= (earlier and earlier.gpus) or {}
    if is_ours:
        hosts.set_enabled(conn, host.uuid, False, f"{_OURS}{job.uuid} is at work on it.")
    parts.change(conn, part, gpus=gpus, was_enabled=host.enabled)


def end(conn: sa.Connection, job: Row, part: Row, host: Row, status: Status) -> None:
    if not (host.disabled_reason or "").startswith(f"{_OURS}{job.uuid}"):
        return  # It was never ours, or an operator has had a say since.
    is_fit = status == Status.SUCCEEDED or (part.was_enabled and parts.has_not_begun(part))
    if is_fit and host_access.has_credential(conn, host.uuid):
        hosts.set_enabled(conn, host.uuid, True)
    else:
        hosts.set_enabled(conn, host.uuid, False, f"{_OURS}{job.uuid} ended here as {status}.")
        note = parts.get(conn, job.uuid, host.uuid).note
        parts.change(conn, part, note=f"{note} {_LEFT_DISABLED}" if note else _LEFT_DISABLED)


def gpus_not_back(conn: sa.Connection, part: Row) -> list[str]:
    """One that an operator has had forgotten is not waited for."""
    lacks = []
    for gpu in devices.on_host(conn, part.host_uuid):
        if gpu.uuid not in part.gpus:
            continue
        if gpu.missing or gpu.quarantine:
            lacks.append(f"The {devices.name(gpu)} is {devices.status(gpu)}.")
        elif (before := part.gpus[gpu.uuid]) not in _FOR_GUESTS and not gpu.facts.get("kernel_driver"):
            lacks.append(f"The {devices.name(gpu)} had the driver {before}, and has none now.")
    return lacks


def _makes_good(job: Row, earlier: Row | None) -> bool:
    """Whether this job's success would show that what went wrong in the earlier one is over."""
    if job.rollout["reboot"] or earlier is None:
        return bool(job.rollout["reboot"] or job.is_highstate)
    is_same = (job.function, job.arguments) == (earlier.function, earlier.arguments)
    return bool(earlier.step == Step.CALL and (is_same or job.is_highstate))
