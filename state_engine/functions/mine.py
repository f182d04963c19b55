"""The mine of a machine without a master, which holds only its own `mine_functions`."""

from typing import Any

from state_engine.minion import Minion
from state_engine.nested import as_list


def get(
    minion: Minion, tgt: str, fun: str, tgt_type: str = "glob", exclude_minion: bool = False
) -> dict[str, Any]:
    offered = {**(minion.opts.get("mine_functions") or {}), **(minion.pillar.get("mine_functions") or {})}
    if exclude_minion or fun not in offered or not minion.functions[f"match.{tgt_type}"](tgt):
        return {}
    given = as_list(offered[fun] or [])
    keywords = {key: value for each in given if isinstance(each, dict) for key, value in each.items()}
    function = minion.functions[keywords.pop("mine_function", fun)]
    return {minion.config.id: function(*(each for each in given if not isinstance(each, dict)), **keywords)}


FUNCTIONS = [get]
