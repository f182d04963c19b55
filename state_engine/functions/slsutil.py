"""Merging, rendering and serializing, for templates."""

from copy import deepcopy
from typing import Any

from state_engine import nested
from state_engine.minion import Minion
from state_engine.render import serializers
from state_engine.source import read_text


def update(
    minion: Minion, dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False
) -> Any:
    if recursive_update:
        return nested.update(dest, upd, merge_lists=merge_lists)
    dest.update(upd)
    return dest


def merge(
    minion: Minion,
    obj_a: Any,
    obj_b: Any,
    strategy: str = "smart",
    renderer: str = "yaml",
    merge_lists: bool = False,
) -> Any:
    return nested.combine(deepcopy(obj_a), obj_b, strategy, merge_lists=merge_lists)


def merge_all(
    minion: Minion, lst: list[Any], strategy: str = "smart", renderer: str = "yaml", merge_lists: bool = False
) -> Any:
    merged: Any = {}
    for each in lst:
        merged = merge(minion, merged, each, strategy, renderer, merge_lists)
    return merged


def renderer(
    minion: Minion,
    path: str | None = None,
    string: str | None = None,
    default_renderer: str = "jinja|yaml",
    **variables: Any,
) -> Any:
    from state_engine.functions.cp import locate

    if (path is None) == (string is None):
        raise ValueError("give either 'path' or 'string'")
    env, name = variables.get("saltenv") or minion.env, (path or "<string>").removeprefix("salt://")
    if path and not (found := locate(minion, path, env)):
        raise ValueError(f"{path} does not exist")
    text = read_text(found, name) if path and found else string or ""
    return minion.renderer.data(env, name, text, variables, default_renderer)[0]


def serialize(minion: Minion, serializer: str, obj: Any, **options: Any) -> str:
    return serializers.serialize(serializer, obj, **options)


def deserialize(minion: Minion, serializer: str, stream_or_string: str) -> Any:
    return serializers.deserialize(serializer, stream_or_string, "<string>")


def boolstr(minion: Minion, value: Any, true: str = "true", false: str = "false") -> str:
    return true if value else false


def file_exists(minion: Minion, path: str, saltenv: str = "base") -> bool:
    return minion.roots.find(saltenv, path) is not None


def dir_exists(minion: Minion, path: str, saltenv: str = "base") -> bool:
    return minion.roots.have(saltenv, path)


def path_exists(minion: Minion, path: str, saltenv: str = "base") -> bool:
    return file_exists(minion, path, saltenv) or dir_exists(minion, path, saltenv)


FUNCTIONS = [
    update, merge, merge_all, renderer, serialize, deserialize, boolstr, file_exists, dir_exists, path_exists,
]  # fmt: skip
