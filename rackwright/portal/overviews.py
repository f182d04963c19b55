"""Reading the whole site. In a large one, all who ask share a reading, so open dashboards do not add up."""

import threading
import time
from typing import NamedTuple

from rackwright.portal import fleet, status
from rackwright_common.runtime import Runtime

MACHINES_A_SECOND = 1000  # A reading is kept for a whole second for each so many.


class Overview(NamedTuple):
    machines: list[fleet.Machine]
    status: status.Status


class Overviews:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._reading = runtime, threading.Lock()
        self._kept: Overview | None = None
        self._kept_until = 0.0

    def latest(self) -> Overview:
        asked_at = time.monotonic()
        with self._reading:
            if self._kept is None or asked_at >= self._kept_until:
                began = time.monotonic()
                with self._runtime.db.snapshot() as conn:
                    machines = fleet.machines(conn, self._runtime.conf.default_availability_zone)
                    self._kept = Overview(machines, status.read(conn, machines))
                seconds = len(machines) // MACHINES_A_SECOND
                # In a small site it serves only those who were waiting when it began.
                self._kept_until = time.monotonic() + seconds if seconds else began
            return self._kept
