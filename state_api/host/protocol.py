"""Words that the agent and the state service share."""

import math
from enum import IntEnum
from typing import Any

FACTS = "rackwright"  # The grain under which the server's facts stand.
FILES_AT_ONCE = 500
# A host's options that choose its pillar. It reports them as grains, so that they are pinned.
ENVIRONMENT_OPTIONS = ("pillarenv", "saltenv", "pillarenv_from_saltenv")
_RUNS = {f"state.{name}" for name in ("apply", "highstate", "sls", "sls_id", "single", "test")}
_DEEPEST = 20
INTERRUPTED = {
    "interrupted": True,
    "error": "The agent stopped during the run. Some of it may have been done, so it is not repeated.",
}


class Step(IntEnum):
    """Only a rollout that reboots has more than the first."""

    CALL = 0
    REBOOT = 1
    CONVERGE = 2


def applies_states(function: str) -> bool:
    return function in _RUNS


def storable(value: Any, depth: int = 0) -> Any:
    """Functions return what they like, but the API takes plain JSON, without NUL or broken Unicode."""
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict) and depth < _DEEPEST:
        return {storable(str(key)): storable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple) and depth < _DEEPEST:
        return [storable(item, depth + 1) for item in value]
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.replace("\0", "\\0").encode(errors="replace").decode()
