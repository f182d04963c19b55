"""A lock that is granted in order of arrival."""

import threading
from collections import deque


class FairLock:
    """SQLite's own waiting sleeps and retries, which starves some writers for seconds."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._line: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        turn = threading.Event()
        with self._guard:
            self._line.append(turn)
            if len(self._line) == 1:
                return
        turn.wait()

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._line.popleft()
            if self._line:
                self._line[0].set()
