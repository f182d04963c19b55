"""Missing and quarantined devices. Neither is offered, and neither is taken from its holder."""

import sqlalchemy as sa

from accel_agent import arqs, devices, offers
from rackwright_common import events
from rackwright_common.db import clock
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from scheduler.ledger import stamps

_VANISHINGS, _WITHIN_HOURS = 3, 24
_MOST_CLEARED = 64


def examine(conn: sa.Connection, device: Row) -> None:
    if fresh := [fault for fault in device.faults if fault["id"] not in device.cleared]:
        _quarantine(conn, device, fresh[-1]["message"])


def mark_missing(conn: sa.Connection, device: Row) -> None:
    now = clock.now(conn).timestamp()
    times = [*(then for then in device.vanishings if now - then < _WITHIN_HOURS * 3600), now][-_VANISHINGS:]
    device = devices.change(conn, device, missing=True, faults=[], vanishings=times)
    _tell(conn, device, "device_missing", "is missing and is no longer offered.")
    if len(times) == _VANISHINGS:
        _quarantine(conn, device, f"it vanished {_VANISHINGS} times in {_WITHIN_HOURS} hours")


def clear(conn: sa.Connection, device_uuid: str) -> None:
    """What has happened so far no longer counts."""
    stamps.lock(conn)
    if not (device := devices.get(conn, device_uuid)).quarantine:
        raise Conflict(f"The {devices.name(device)} is not quarantined.")
    if lasting := [fault["message"] for fault in device.faults if fault["lasting"]]:
        raise Conflict(f"The {devices.name(device)} is still broken: {lasting[0]}.")
    cleared = list(dict.fromkeys([*device.cleared, *(fault["id"] for fault in device.faults)]))
    devices.change(conn, device, quarantine=None, cleared=cleared[-_MOST_CLEARED:], vanishings=[])
    offers.refresh(conn, device.host_uuid)
    devices.record(conn, device, "device_cleared", "is no longer quarantined.")


def _quarantine(conn: sa.Connection, device: Row, why: str) -> None:
    if not device.quarantine:
        devices.change(conn, device, quarantine=(why := why.rstrip(".")))
        _tell(conn, device, "device_quarantined", f"is quarantined: {why}.")


def _tell(conn: sa.Connection, device: Row, action: str, what: str) -> None:
    """In the logs of its host and of its holders."""
    holders = devices.holders(conn, device)
    held = f"It is held by {', '.join(holders)}." if holders else "Nobody holds it."
    devices.record(conn, device, action, f"{what} {held}", "error")
    for holder in holders:
        events.record(conn, arqs.subject(holder), action, f"Its {devices.name(device)} {what}", "error")
