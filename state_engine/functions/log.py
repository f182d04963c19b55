"""Writes to the log, from a template."""

from collections.abc import Callable
from typing import Any

from state_engine.minion import Minion


def _at(level: str) -> Callable[[Minion, Any], bool]:
    def write(minion: Minion, message: Any) -> bool:
        getattr(minion.log, level)("%s", message)
        return True

    write.__name__ = level
    return write


FUNCTIONS = [_at(level) for level in ("debug", "info", "warning", "error", "critical")]
