"""Ending agents' long polls when there is work, with one database query for all that wait in a process."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable

import sqlalchemy as sa

from rackwright_common import ticker
from rackwright_common.runtime import Runtime
from scheduler.hosts import WORK_SIGNAL
from scheduler.tables import hosts

# Work versions are ledger counts, so they are in commit order and none is skipped.
_RISEN = sa.select(hosts.c.uuid, hosts.c.work_version, hosts.c.workload_version).where(
    hosts.c.work_version > sa.bindparam("seen")
)


class WorkWatch:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._seen = 0
        self._versions: dict[str, tuple[int, int]] = {}
        self._waiting: dict[str, set[Callable[[], object]]] = defaultdict(set)
        self._lock = threading.Lock()
        ticker.repeat(runtime, WORK_SIGNAL, runtime.conf.reconciler.poll_interval, self._look, at_once=True)

    def versions(self, host_uuid: str) -> tuple[int, int]:
        """As `hosts.versions`."""
        return self._versions.get(host_uuid, (0, 0))

    async def risen_above(self, host_uuid: str, version: int) -> None:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def notify() -> None:
            loop.call_soon_threadsafe(changed.set)

        with self._lock:
            self._waiting[host_uuid].add(notify)
        try:
            while self.versions(host_uuid)[0] <= version:
                await changed.wait()
                changed.clear()
        finally:
            with self._lock:
                self._waiting[host_uuid].discard(notify)

    def _look(self) -> None:
        with self._db.read() as conn:
            risen = conn.execute(_RISEN, {"seen": self._seen}).all()
        with self._lock:
            for host_uuid, version, workloads in risen:
                self._versions[host_uuid], self._seen = (version, workloads), max(self._seen, version)
                for notify in self._waiting.get(host_uuid, ()):
                    notify()
