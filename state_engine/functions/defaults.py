"""Merges a formula's defaults."""

import copy
from typing import Any

from state_engine import nested
from state_engine.minion import Minion


def merge(
    minion: Minion,
    dest: Any,
    src: Any,
    merge_lists: bool = False,
    in_place: bool = True,
    convert_none: bool = True,
) -> Any:
    return nested.update(dest if in_place else copy.deepcopy(dest or {}), src or {}, merge_lists=merge_lists)


def update(minion: Minion, dest: Any, defaults: Any, merge_lists: bool = True, in_place: bool = True) -> Any:
    """Puts the defaults under each value of `dest`."""
    nodes = dest if in_place else copy.deepcopy(dest or {})
    nodes.update({name: merge(minion, defaults, node, merge_lists, False) for name, node in nodes.items()})
    return nodes


def deepcopy(minion: Minion, source: Any) -> Any:
    return copy.deepcopy(source)


FUNCTIONS = [merge, update, deepcopy]
