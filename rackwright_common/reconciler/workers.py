"""Threads that are made when needed and end when idle.

Unlike an executor's, none can keep the process alive.
"""

import queue
import threading
from collections.abc import Callable

_IDLE_SECONDS = 5


class Workers:
    def __init__(self) -> None:
        self._jobs = queue.SimpleQueue[Callable[[], object]]()
        self._idle = threading.Semaphore(0)

    def run(self, job: Callable[[], object]) -> None:
        """At once: it never waits for another job."""
        self._jobs.put(job)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="worker", daemon=True).start()

    def _work(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return
                continue  # A job is on its way to this thread.
            job()
            self._idle.release()
