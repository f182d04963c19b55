"""Data that hosts publish to each other. A machine without a master sees only its own."""

from typing import Any

from state_engine.errors import Refusal, describe
from state_engine.master import Master
from state_engine.minion import Minion
from state_engine.nested import as_call, as_list


def offered(minion: Minion) -> dict[str, Any]:
    layers = [each.get("mine_functions") or {} for each in (minion.opts, minion.pillar)]
    if not all(isinstance(layer, dict) for layer in layers):
        raise Refusal("'mine_functions' must map the names of functions to their arguments.")
    return {**layers[0], **layers[1]}


def _entry(minion: Minion, name: str, given: Any) -> dict[str, Any]:
    arguments, keywords = as_call(as_list(given or []))
    readers = {
        "allow_tgt": keywords.pop("allow_tgt", None),
        "allow_tgt_type": keywords.pop("allow_tgt_type", "glob"),
    }
    function = minion.functions[keywords.pop("mine_function", name)]
    return {"value": function(*arguments, **keywords), **readers}


def _master(minion: Minion) -> Master:
    if minion.config.master is None:
        raise Refusal("Without a server there is no mine to change. Use 'rackwright exec'.")
    return minion.config.master


def get(
    minion: Minion, tgt: Any, fun: str | list[str], tgt_type: str = "glob", exclude_minion: bool = False
) -> dict[str, Any]:
    if isinstance(fun, list) or "," in fun:
        names = fun if isinstance(fun, list) else fun.split(",")
        return {name: found for name in names if (found := get(minion, tgt, name, tgt_type, exclude_minion))}
    if master := minion.config.master:
        target = (" " if tgt_type == "compound" else ",").join(map(str, as_list(tgt)))
        values = master.read_mine(fun, target, tgt_type)
    elif fun in (own := offered(minion)) and minion.functions[f"match.{tgt_type}"](tgt):
        values = {minion.config.id: _entry(minion, fun, own[fun])["value"]}
    else:
        values = {}
    return {name: value for name, value in values.items() if not exclude_minion or name != minion.config.id}


def update(minion: Minion, clear: bool = False, mine_functions: dict[str, Any] | None = None) -> bool:
    """One function that fails does not keep the others out of the mine."""
    entries, failures = {}, []
    for name, given in (mine_functions or offered(minion)).items():
        try:
            entries[name] = _entry(minion, name, given)
        except Exception as error:  # It may be the user's code.
            failures.append(f"mine_functions: {name} failed: {describe(error)}")
    if minion.config.master and (entries or clear):
        minion.config.master.write_mine(entries, clear=clear)
    if failures:
        raise Refusal(*failures)
    return True


def send(minion: Minion, name: str, *arguments: Any, **keywords: Any) -> bool:
    _master(minion).write_mine({name: _entry(minion, name, [*arguments, keywords])})
    return True


def delete(minion: Minion, fun: str) -> bool:
    _master(minion).write_mine({fun: None})
    return True


def flush(minion: Minion) -> bool:
    _master(minion).write_mine({}, clear=True)
    return True


FUNCTIONS = [get, update, send, delete, flush]
