"""The one loop that runs every package's reconcilers in a process."""

import functools
import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence, Set

from rackwright_common.db import clock
from rackwright_common.db.faults import TRANSIENT_ERRORS, describe, is_bug
from rackwright_common.events import storable
from rackwright_common.logs import caused_by, new_request_id
from rackwright_common.reconciler import tasks
from rackwright_common.reconciler.handlers import Again, Outcome, Reconciler, Released, Run
from rackwright_common.reconciler.workers import Workers
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

_LONGEST_BACKOFF = 30.0
_SHORTEST_SLEEP = 0.005  # A due task may be locked by another process; do not spin on it.
_STOP_WAIT = 10.0


class Loop:
    def __init__(self, runtime: Runtime, reconcilers: Sequence[Reconciler]) -> None:
        self._runtime = runtime
        self._reconcilers = {reconciler.kind: reconciler for reconciler in reconcilers}
        self._running: Counter[str] = Counter()
        self._run_ended = threading.Condition()
        self._wakeup = threading.Event()
        self._stopping, self._workers = False, Workers()
        self._thread = threading.Thread(target=self._dispatch_forever, name="reconciler", daemon=True)

    def start(self) -> None:
        with self._runtime.db.write() as conn:
            for reconciler in self._reconcilers.values():
                if reconciler.at_start:
                    tasks.wake(conn, reconciler.kind)
        self._runtime.bus.subscribe(self._hear)
        self._thread.start()

    def stop(self) -> None:
        """Let running handlers finish. One that takes too long is left to its lease."""
        deadline = time.monotonic() + _STOP_WAIT
        self._stopping = True
        self._wakeup.set()
        self._thread.join(_STOP_WAIT)
        with self._run_ended:
            self._run_ended.wait_for(lambda: not self._running.total(), deadline - time.monotonic())

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def _hear(self, signals: Set[str]) -> None:
        if not signals.isdisjoint(self._reconcilers):
            self._wakeup.set()

    def _dispatch_forever(self) -> None:
        while not self._stopping:
            pause = self._runtime.conf.reconciler.poll_interval
            try:
                pause = min(pause, self._dispatch())
            except TRANSIENT_ERRORS as error:
                LOG.warning("Cannot look for work: %s", describe(error))
            except Exception:
                LOG.exception("Cannot look for work.")
            self._wakeup.wait(max(pause, _SHORTEST_SLEEP))
            self._wakeup.clear()

    def _dispatch(self) -> float:
        """Start what is due, and return the seconds until more may be."""
        with self._run_ended:
            room = {kind: entry.workers - self._running[kind] for kind, entry in self._reconcilers.items()}
        with self._runtime.db.read() as conn:
            due_at = tasks.next_due(conn, [kind for kind, free in room.items() if free > 0])
            now = clock.now(conn)
        if due := [kind for kind, moment in due_at.items() if moment <= now]:
            seconds = self._runtime.conf.reconciler.lease_time
            with self._runtime.db.write() as conn:
                leases = [lease for kind in due for lease in tasks.take(conn, kind, room[kind], seconds)]
            for lease in leases:
                with self._run_ended:
                    self._running[lease.kind] += 1
                self._workers.run(functools.partial(self._run, lease))
        return min(((moment - now).total_seconds() for moment in due_at.values()), default=float("inf"))

    def _run(self, lease: tasks.Lease) -> None:
        is_gone = False
        try:
            with caused_by(lease.request_id or new_request_id()):
                outcome, error = self._attempt(lease)
                if not (is_gone := isinstance(outcome, Released)):
                    with self._runtime.db.write() as conn:
                        again_in = outcome.seconds if isinstance(outcome, Again) else None
                        is_gone = tasks.release(conn, lease, again_in, error)
        except tasks.LeaseLost:
            LOG.warning("Another worker took over %s %s.", lease.kind, lease.subject)
        except TRANSIENT_ERRORS as error:
            LOG.warning("%s %s waits for its lease to end: %s", lease.kind, lease.subject, describe(error))
        finally:
            with self._run_ended:
                was_full = self._running[lease.kind] == self._reconcilers[lease.kind].workers
                self._running[lease.kind] -= 1
                self._run_ended.notify_all()
            if was_full or not is_gone:
                self._wakeup.set()

    def _attempt(self, lease: tasks.Lease) -> tuple[Outcome, str | None]:
        """Run the handler, and return when to run it again and what went wrong."""
        try:
            outcome = self._reconcilers[lease.kind].handler(Run(self._runtime, lease))
        except tasks.LeaseLost:
            raise
        except Exception as error:
            pause = min(0.25 * 2 ** min(lease.failures, 10), _LONGEST_BACKOFF)
            reason = storable(describe(error) or type(error).__name__)
            LOG.warning(
                "%s %s runs again in %g s: %s",
                lease.kind,
                lease.subject,
                pause,
                reason,
                exc_info=is_bug(error),
            )
            return Again(pause), reason
        return outcome, None
