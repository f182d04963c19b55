"""Reads this machine's pillar."""

from copy import deepcopy
from typing import Any

from state_engine import nested
from state_engine.minion import Minion


def get(
    minion: Minion,
    key: Any,
    default: Any = ...,
    merge: bool = False,
    merge_nested_lists: bool | None = None,
    delimiter: str = ":",
) -> Any:
    found = nested.look_up(minion.pillar, key, ..., delimiter)
    if found is ...:
        if default is KeyError or (default is ... and minion.opts["pillar_raise_on_missing"]):
            raise KeyError(f"the pillar value {key!r} does not exist")
        return "" if default is ... else deepcopy(default) if merge else default
    if merge and isinstance(default, dict) and isinstance(found, dict):
        lists = minion.opts["pillar_merge_lists"] if merge_nested_lists is None else merge_nested_lists
        return nested.update(deepcopy(default), found, merge_lists=lists)
    return nested.merged(default, found, merge_lists=True) if merge and isinstance(default, list) else found


def items(minion: Minion, *keys: str, pillar: dict[str, Any] | None = None) -> dict[str, Any]:
    minion.secrets.learn_from(pillar)
    merged: dict[str, Any] = item(minion, *keys) if keys else nested.merged(minion.pillar, pillar or {})
    return merged


def data(minion: Minion, *keys: str) -> dict[str, Any]:
    return items(minion, *keys)


def item(minion: Minion, *keys: str, default: Any = "", delimiter: str = ":") -> dict[str, Any]:
    return {key: nested.look_up(minion.pillar, key, default, delimiter) for key in keys}


def raw(minion: Minion, key: str | None = None) -> Any:
    return minion.pillar.get(key, {}) if key else minion.pillar


def ls(minion: Minion) -> list[str]:
    return list(minion.pillar)


def keys(minion: Minion, key: str, delimiter: str = ":") -> list[str]:
    if not isinstance(found := nested.look_up(minion.pillar, key, None, delimiter), dict):
        raise KeyError(f"the pillar has no mapping at {key!r}")
    return list(found)


def filter_by(
    minion: Minion,
    lookup_dict: dict[Any, Any],
    pillar: str,
    merge: Any = None,
    default: Any = "default",
    base: Any = None,
) -> Any:
    return nested.choose(lookup_dict, nested.look_up(minion.pillar, pillar, []), merge, default, base)


FUNCTIONS = [get, items, data, item, raw, ls, keys, filter_by]
