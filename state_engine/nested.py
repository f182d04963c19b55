"""Looking into and merging nested data such as grains."""

from collections.abc import Mapping
from typing import Any


def look_up(data: Any, path: str, default: Any = None, delimiter: str = ":") -> Any:
    """Follows a path such as `disks:0:size`. In a list, a word picks the first mapping with that key."""
    for key in path.split(delimiter):
        number = int(key) if key.removeprefix("-").isdecimal() else None
        if isinstance(data, list):
            holders = [item for item in data if isinstance(item, Mapping) and key in item]
            if holders:
                data = holders[0][key]
            elif number is not None and -len(data) <= number < len(data):
                data = data[number]
            else:
                return default
        elif isinstance(data, Mapping) and key in data:
            data = data[key]
        elif isinstance(data, Mapping) and number is not None and number in data:
            data = data[number]
        else:
            return default
    return data


def merged(base: Any, override: Any) -> Any:
    """Merges mappings at every depth; anything else, lists included, is replaced."""
    if not (isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    return {**base, **{key: merged(base.get(key), value) for key, value in override.items()}}
