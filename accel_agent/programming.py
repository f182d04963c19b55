"""Loading an image onto an FPGA that nobody holds, while the caller waits."""

import time

from accel_agent import attachments, deployables, images
from accel_agent.attachments import Purpose
from accel_agent.deployables import Stage
from accel_agent.pci.bitstreams import PROGRAMMABLE
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict, Invalid, Unavailable
from rackwright_common.runtime import Runtime
from scheduler import hosts
from scheduler.ledger import stamps

_POLL_SECONDS = 0.1


def program(runtime: Runtime, deployable_uuid: str, image_ident: str) -> None:
    """It goes on, and ends by its deadline, even if this process dies."""
    with runtime.db.write() as conn:
        stamps.lock(conn)
        unit, image = deployables.get(conn, deployable_uuid), images.get(conn, image_ident)
        _check(unit)
        if not hosts.is_up(hosts.get(conn, unit.host_uuid)):
            raise Conflict(f"{unit.name} cannot be programmed, because its host is down.")
        version = attachments.begin(conn, runtime.conf, [(unit, image.uuid)], None, Purpose.PROGRAM)
        deployables.change(conn, unit, program_error=None)
    give_up_at = time.monotonic() + runtime.conf.accelerator.bind_timeout + 30
    while time.monotonic() < give_up_at:
        time.sleep(_POLL_SECONDS)
        with runtime.db.read() as conn:
            unit = deployables.get(conn, deployable_uuid)
        if (unit.stage, unit.version) != (Stage.PREPARING, version):
            if unit.program_error:
                raise Conflict(f"{unit.name} was not programmed: {unit.program_error}")
            return
    raise Unavailable(f"{unit.hostname} has not said whether {unit.name} was programmed.")


def _check(unit: Row) -> None:
    if unit.type != "FPGA":
        raise Invalid(f"{unit.name} is a {unit.type}, and only an FPGA can be programmed.")
    if PROGRAMMABLE not in unit.traits:
        raise Conflict(f"The device file of {unit.hostname} does not say 'program: true' for {unit.address}.")
    if unit.holder:
        raise Conflict(f"{unit.name} cannot be programmed, because {unit.holder} holds it.")
    if unit.stage or unit.spent or unit.missing or unit.retired or unit.withheld:  # A disabled one can be.
        raise Conflict(f"{unit.name} cannot be programmed, because {unit.unavailable}.")
