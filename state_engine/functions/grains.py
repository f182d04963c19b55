"""Reads this machine's grains, and keeps some in the file `grains`."""

from pathlib import Path
from typing import Any

from state_engine import nested
from state_engine.minion import Minion


def get(minion: Minion, key: Any, default: Any = "", delimiter: str = ":", ordered: bool = True) -> Any:
    return nested.look_up(minion.grains, key, default, delimiter)


def items(minion: Minion, sanitize: bool = False) -> dict[str, Any]:
    return minion.grains


def item(minion: Minion, *keys: str, default: Any = "", delimiter: str = ":") -> dict[str, Any]:
    return {key: get(minion, key, default, delimiter) for key in keys}


def ls(minion: Minion) -> list[str]:
    return sorted(minion.grains)


def has_value(minion: Minion, key: str) -> bool:
    return nested.look_up(minion.grains, key, ...) is not ...


def equals(minion: Minion, key: str, value: Any) -> bool:
    return str(get(minion, key)) == str(value)


def filter_by(
    minion: Minion,
    lookup_dict: dict[Any, Any],
    grain: str = "os_family",
    merge: Any = None,
    default: Any = "default",
    base: Any = None,
) -> Any:
    return nested.choose(lookup_dict, nested.look_up(minion.grains, grain, []), merge, default, base)


def setval(minion: Minion, key: str, val: Any, destructive: bool = False) -> dict[str, Any]:
    from state_engine.config import read_mapping
    from state_engine.files.access import Access
    from state_engine.files.writing import replace_file
    from state_engine.render.serializers import dump_yaml

    path = Path(minion.opts["config_dir"], "grains").resolve()
    stored = read_mapping(path)
    for each in (stored, minion.grains, minion.config.grains):
        each[key] = val
        if destructive and val is None:
            del each[key]
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = path.stat().st_mode & 0o777 if path.exists() else 0o644
    replace_file(str(path), f"{dump_yaml(stored, default_flow_style=False)}\n".encode(), Access(mode=mode))
    return {key: val}


def append(minion: Minion, key: str, val: Any) -> dict[str, Any]:
    old = nested.as_list(minion.grains.get(key) or [])
    return setval(minion, key, old + [each for each in nested.as_list(val) if each not in old])


def remove(minion: Minion, key: str, val: Any) -> dict[str, Any]:
    return setval(minion, key, [each for each in nested.as_list(minion.grains.get(key) or []) if each != val])


def delkey(minion: Minion, key: str) -> dict[str, Any]:
    return setval(minion, key, None, destructive=True)


FUNCTIONS = [get, items, item, ls, has_value, equals, filter_by, setval, append, remove, delkey]
