"""Looks a value up in the options, then the grains, then the pillar."""

from typing import Any

from state_engine.minion import Minion
from state_engine.nested import combine, look_up


def _layers(minion: Minion, omitted: dict[str, bool]) -> list[dict[str, Any]]:
    layers = {"opts": minion.opts, "grains": minion.grains, "pillar": minion.pillar}
    layers["master"] = master if isinstance(master := minion.pillar.get("master"), dict) else {}
    if unknown := omitted.keys() - {f"omit_{name}" for name in layers}:
        raise TypeError(f"the argument {min(unknown)!r} is not supported")
    return [layer for name, layer in layers.items() if not omitted.get(f"omit_{name}")]


def get(
    minion: Minion,
    key: Any,
    default: Any = "",
    delimiter: str = ":",
    merge: str | None = None,
    **omitted: bool,
) -> Any:
    layers = _layers(minion, omitted)
    if merge is not None:
        merged: dict[str, Any] = {}
        for layer in reversed(layers):
            merged = combine(merged, layer, "overwrite" if merge == "overwrite" else "recurse")
        layers = [merged]
    found = (look_up(layer, key, ..., delimiter) for layer in layers)
    return next((each for each in found if each is not ...), default)


def option(minion: Minion, value: str, default: Any = None, **omitted: bool) -> Any:
    found = (layer[value] for layer in _layers(minion, omitted) if value in layer)
    return next(found, "" if default is None else default)


FUNCTIONS = [get, option]
