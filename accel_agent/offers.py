"""Whether each deployable is offered. One that is not has its one unit reserved in the ledger."""

from collections.abc import Sequence

import sqlalchemy as sa

from accel_agent import deployables
from rackwright_common.db.columns import Row
from scheduler.ledger import units as ledger_units


def refresh(conn: sa.Connection, host_uuid: str) -> None:
    """Call this under the ledger's lock, after anything that `why_not` reads has changed."""
    units = deployables.on_host(conn, host_uuid)
    retired = [unit for unit in units if unit.retired]
    reasons = [(unit, why_not(unit, retired) or _why_taken(unit)) for unit in units]
    deployables.set_unavailable(conn, {unit.id: why for unit, why in reasons if why != unit.unavailable})
    turned = {unit.provider_uuid: bool(why) for unit, why in reasons if bool(why) != bool(unit.unavailable)}
    ledger_units.reserve(conn, host_uuid, turned)


def why_not(unit: Row, retired: Sequence[Row]) -> str | None:
    """Whoever holds it. It completes "... because"."""
    if unit.missing:
        return "it is missing"
    if unit.quarantine:
        return f"it is quarantined: {unit.quarantine}"
    if unit.disabled:
        return "it is disabled"
    if unit.retired:
        return "its card is now divided in another way"
    if any(_overlap(unit, other) for other in retired):
        return "its card is still held as it was divided before"
    if unit.spent:
        return "its host has yet to clean it"
    withheld: str | None = unit.withheld
    return withheld


def _why_taken(unit: Row) -> str | None:
    """The ledger knows only of claims, and a caller may bind without one."""
    if unit.stage is None:
        return None
    if unit.stage == deployables.Stage.LEAVING:
        return f"its host cannot clean it: {unit.error}" if unit.error else "its host has yet to clean it"
    return f"it is bound to {unit.instance_uuid}" if unit.instance_uuid else "it is being programmed"


def _overlap(one: Row, other: Row) -> bool:
    is_other_part = one.part and other.part and one.part != other.part and one.vgpu_type == other.vgpu_type
    return one.device_id == other.device_id and not is_other_part
