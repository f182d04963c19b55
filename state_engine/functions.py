"""The functions that `rackwright-call` offers, and how its words become their arguments."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from state_engine.config import Config
from state_engine.errors import Refusal, choices
from state_engine.grains import collect_grains

_KEYWORD = re.compile(r"(\w+)=(.*)", re.DOTALL)
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Reply(NamedTuple):
    value: Any
    holds_results: bool = False

    @property
    def failed(self) -> bool:
        return self.holds_results and any(result["result"] is False for result in self.value.values())


def _apply(
    config: Config, mods: str | None = None, *, test: bool | None = None, queue: bool = False
) -> Reply:
    from state_engine.tree import Tree

    names = None if mods is None else [name.strip() for name in mods.split(",") if name.strip()]
    # An empty shell variable must not turn into a highstate.
    if names == []:
        raise Refusal("The list of SLS names is empty.")
    results = Tree(config).apply(names, test=config.test if test is None else test, wait=queue)
    return Reply(results, holds_results=True)


def _sls(config: Config, mods: str = "", **options: Any) -> Reply:
    return _apply(config, mods, **options)


def _show_top(config: Config) -> Reply:
    from state_engine.tree import Tree

    return Reply(Tree(config).top())


def _show_lowstate(config: Config) -> Reply:
    from state_engine.tree import Tree

    return Reply(Tree(config).lowstate())


class _Function(NamedTuple):
    call: Callable[..., Reply]
    keywords: tuple[str, ...] = ()


# The functions import the engine themselves, so that test.ping and grains.items start quickly.
FUNCTIONS = {
    "state.apply": _Function(_apply, ("mods", "test", "queue")),
    "state.highstate": _Function(_apply, ("test", "queue")),
    "state.sls": _Function(_sls, ("mods", "test", "queue")),
    "state.show_top": _Function(_show_top),
    "state.show_lowstate": _Function(_show_lowstate),
    "grains.items": _Function(lambda config: Reply(collect_grains(config))),
    "test.ping": _Function(lambda config: Reply(True)),
}


def call(config: Config, name: str, words: list[str]) -> Reply:
    if name not in FUNCTIONS:
        raise Refusal(f"The function {name!r} is not supported.{choices(name, FUNCTIONS)}")
    function = FUNCTIONS[name]
    arguments: dict[str, Any] = {}
    for word in words:
        keyword = _KEYWORD.fullmatch(word)
        key, value = keyword.groups() if keyword else ("mods", word)
        if key not in function.keywords:
            offer = choices(key, function.keywords) if keyword and function.keywords else ""
            raise Refusal(f"{name} does not support the argument {key if keyword else word!r}.{offer}")
        if key in arguments:
            hint = " Join SLS names with commas." if key == "mods" else ""
            raise Refusal(f"{name} got {key!r} twice.{hint}")
        if key != "mods" and value.lower() not in _BOOLEANS:
            raise Refusal(f"{key!r} must be True or False, not {value!r}.")
        arguments[key] = value if key == "mods" else _BOOLEANS[value.lower()]
    return function.call(config, **arguments)
