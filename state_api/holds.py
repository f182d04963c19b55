"""A rollout's hold on a host that it drains. It enables only a host that a rollout disabled."""

import sqlalchemy as sa

from accel_agent import devices
from rackwright_common.auth import host_access
from rackwright_common.db.columns import Row
from scheduler import hosts
from state_api import parts
from state_api.host.protocol import Step
from state_api.parts import Status
from state_api.tables import state_results

_OURS = "State job "
_FOR_GUESTS = (None, "vfio-pci")  # A GPU that a guest had may rightly come back with either.


def held(conn: sa.Connection) -> set[str]:
    """The uuids of the hosts that some rollout is at work on."""
    is_held = state_results.c.gpus.is_not(None), state_results.c.status.in_(parts.ACTIVE)
    return set(conn.scalars(sa.select(state_results.c.host_uuid).where(*is_held)))


def begin(conn: sa.Connection, job: Row, part: Row) -> None:
    """One that an earlier rollout failed on is taken over, with the GPUs that it had before that."""
    host = hosts.get(conn, part.host_uuid)
    gpus = {
        each.uuid: each.facts.get("kernel_driver")
        for each in devices.on_host(conn, host.uuid)
        if each.type == "GPU" and not (each.missing or each.quarantine)
    }
    if is_left_over := (host.disabled_reason or "").startswith(_OURS):
        earlier = sa.select(state_results.c.gpus).filter_by(
            host_uuid=host.uuid, job_uuid=host.disabled_reason[len(_OURS) :][:36]
        )
        gpus |= conn.scalar(earlier) or {}
    if host.enabled or is_left_over:
        hosts.set_enabled(conn, host.uuid, False, _reason(job))
    parts.change(conn, part, gpus=gpus, was_enabled=host.enabled)


def end(conn: sa.Connection, job: Row, part: Row, host: Row, status: Status) -> None:
    if host.disabled_reason != _reason(job):  # It was never ours, or an operator has had a say since.
        return
    has_not_begun = part.status == Status.DRAINING or (part.status, part.step) == (Status.PENDING, Step.CALL)
    is_fit = status == Status.SUCCEEDED or (part.was_enabled and has_not_begun)
    if is_fit and host_access.has_credential(conn, host.uuid):
        hosts.set_enabled(conn, host.uuid, True)
    else:
        hosts.set_enabled(conn, host.uuid, False, f"{_OURS}{job.uuid} ended here as {status}.")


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


def _reason(job: Row) -> str:
    return f"{_OURS}{job.uuid} is at work on it."
