"""The last few callbacks as this process parsed them, so that processing need not read them back."""

import threading
from typing import Any

from inventory_api.reports import Packed
from rackwright_common.runtime import Runtime

_MOST, _LARGEST = 16, 256 * 1024


class JustParsed:
    def __init__(self, _runtime: Runtime) -> None:
        self._lock, self._by_digest = threading.Lock(), dict[str, dict[str, Any]]()

    def keep(self, report: Packed) -> None:
        if len(report.body) <= _LARGEST:
            with self._lock:
                self._by_digest[report.digest] = report.content
                if len(self._by_digest) > _MOST:
                    del self._by_digest[next(iter(self._by_digest))]

    def take(self, digest: str) -> dict[str, Any] | None:
        with self._lock:
            return self._by_digest.pop(digest, None)
