"""Ending agents' long polls when there is work, with one database query for all that wait in a process."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Set

import sqlalchemy as sa

from rackwright_common.db.faults import describe
from rackwright_common.runtime import Runtime
from scheduler.hosts import WORK_SIGNAL
from scheduler.tables import hosts

LOG = logging.getLogger(__name__)

# Work versions are ledger counts, so they are in commit order and none is skipped.
_RISEN = sa.select(hosts.c.uuid, hosts.c.work_version, hosts.c.workload_version).where(
    hosts.c.work_version > sa.bindparam("seen")
)


class WorkWatch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._versions: dict[str, tuple[int, int]] = {}
        self._waiting: dict[str, set[Callable[[], object]]] = defaultdict(set)
        self._lock = threading.Lock()
        self._look = threading.Event()
        self._closed = False
        runtime.bus.subscribe(self._hear)
        self._thread = threading.Thread(target=self._watch, name="work-watch", daemon=True)
        self._thread.start()
        runtime.on_close(self._close)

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

    def _hear(self, signals: Set[str]) -> None:
        if WORK_SIGNAL in signals:
            self._look.set()

    def _watch(self) -> None:
        seen = 0
        while not self._closed:
            try:
                with self._runtime.db.read() as conn:
                    risen = conn.execute(_RISEN, {"seen": seen}).all()
            except sa.exc.SQLAlchemyError as error:
                LOG.warning("Cannot look for hosts' work: %s", describe(error))
                risen = []
            with self._lock:
                for host_uuid, version, workloads in risen:
                    self._versions[host_uuid], seen = (version, workloads), max(seen, version)
                    for notify in self._waiting.get(host_uuid, ()):
                        notify()
            self._look.wait(self._runtime.conf.reconciler.poll_interval)
            self._look.clear()

    def _close(self) -> None:
        self._closed = True
        self._look.set()
        self._thread.join(5)
