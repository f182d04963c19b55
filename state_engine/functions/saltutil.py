"""What scripts call to bring Salt's copies up to date. There are no copies here, so these read afresh."""

from collections.abc import Callable
from typing import Any

from state_engine.minion import Minion


def _reloading(name: str, *parts: str) -> Callable[..., bool]:
    def reload(minion: Minion, **options: Any) -> bool:
        minion.reload(*parts)
        return True

    reload.__name__ = name
    return reload


FUNCTIONS = [
    *map(_reloading, ("sync_modules", "sync_states", "refresh_modules")),
    *(_reloading(name, "grains", "pillar") for name in ("sync_all", "sync_grains", "refresh_grains")),
    _reloading("refresh_pillar", "pillar"),
]
