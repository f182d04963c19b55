"""Looking into and merging nested data such as grains and pillar."""

from collections.abc import Mapping, MutableMapping
from copy import deepcopy
from fnmatch import fnmatchcase
from typing import Any

_WORDS = {"true": True, "false": False}


def look_up(data: Any, path: Any, default: Any = None, delimiter: str = ":") -> Any:
    """Follows a path such as `disks:0:size`. In a list, a word picks the first mapping with that key."""
    keys = path.split(delimiter) if isinstance(path, str) else as_list(path)
    for key in keys:
        if isinstance(data, dict) and key in data:
            data = data[key]
            continue
        typed = _typed(key)
        holders = [item for item in (data if isinstance(data, list) else [data]) if isinstance(item, Mapping)]
        found = [holder[each] for holder in holders for each in (key, typed) if each in holder]
        if found:
            data = found[0]
        elif isinstance(data, list) and type(typed) is int and -len(data) <= typed < len(data):
            data = data[typed]
        else:
            return default
    return data


def _typed(key: Any) -> Any:
    if not isinstance(key, str):
        return key
    return int(key) if key.removeprefix("-").isdecimal() else _WORDS.get(key.lower(), key)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_call(items: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    """A function's arguments, written as one list in which the mappings hold the keywords."""
    keywords = {key: value for each in items if isinstance(each, dict) for key, value in each.items()}
    return [each for each in items if not isinstance(each, dict)], keywords


def merged(base: Any, override: Any, *, merge_lists: bool = False) -> Any:
    """Merges mappings at every depth; anything else is replaced. Neither side changes."""
    if isinstance(base, Mapping) and isinstance(override, Mapping):
        changed = {key: merged(base.get(key), new, merge_lists=merge_lists) for key, new in override.items()}
        return {**base, **changed}
    if merge_lists and isinstance(base, list) and isinstance(override, list):
        return base + [item for item in override if item not in base]
    return override


def update(base: Any, override: Any, *, merge_lists: bool = False) -> Any:
    """Like `merged`, but in place: formulas rely on that."""
    if not (isinstance(base, MutableMapping) and isinstance(override, Mapping)):
        raise TypeError(
            f"only mappings can be merged, not {type(base).__name__} and {type(override).__name__}"
        )
    for key, new in list(override.items()):
        old = base.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            update(old, new, merge_lists=merge_lists)
        else:
            base[key] = merged(old, new, merge_lists=merge_lists)
    return base


def combine(base: Any, override: Any, strategy: str, *, merge_lists: bool = False) -> Any:
    """Merges by one of Salt's named strategies."""
    if strategy == "overwrite":
        return {**base, **override}
    if strategy not in ("smart", "recurse", "none"):
        raise ValueError(f"the merge strategy {strategy!r} is not supported")
    return merged(base, override, merge_lists=merge_lists)


def choose(table: Mapping[Any, Any], values: Any, merge: Any, default: Any, base: Any) -> Any:
    """The `filter_by` of formulas: the first entry whose key matches, over `base` and under `merge`."""
    pairs = ((str(value), key) for value in as_list(values) for key in table)
    matching = (table[key] for value, key in pairs if value == str(key) or fnmatchcase(value, str(key)))
    chosen = next((each for each in matching if each is not None), table.get(default))
    if base in table and (chosen is None or isinstance(table[base], Mapping)):
        chosen = table[base] if chosen is None else update(deepcopy(table[base]), chosen)
    if merge:
        return merge if chosen is None else update(chosen, deepcopy(merge))
    return chosen
