"""The `salt` object that templates call."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

from jinja2 import StrictUndefined, TemplateRuntimeError

if TYPE_CHECKING:
    from state_engine.minion import Minion

# They only read and merge data, so a second rendering may call them again.
_PURE = ("pillar.", "config.", "defaults.", "slsutil.", "match.", "cp.list", "grains.get", "grains.filter_by")


class Tape:
    """What other functions returned. The rendering that traces lines replays it, to repeat no command."""

    def __init__(self, *, replay: bool) -> None:
        self.replay = replay
        self.returns: list[Any] = []

    def call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        if not self.replay:
            self.returns.append(deepcopy(returned := function(*arguments, **keywords)))
            return returned
        if not self.returns:
            raise TemplateRuntimeError("the second rendering took another course")
        return deepcopy(self.returns.pop(0))


class SaltObject:
    """Answers both `salt['grains.get']` and `salt.grains.get`, since Jinja tries items after attributes."""

    def __init__(self, minion: "Minion", tape: Tape, prefix: str = "") -> None:
        self._minion = minion
        self._tape = tape
        self._prefix = prefix

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._minion.functions

    def __getitem__(self, name: str) -> Any:
        functions, name = self._minion.functions, self._prefix + name
        if name in functions:
            function = functions[name]
            return function if name.startswith(_PURE) else partial(self._tape.call, function)
        if "." not in name and functions.module(name):
            return SaltObject(self._minion, self._tape, f"{name}.")
        if name == "get":
            return lambda key, default=None: self[key] if key in self else default  # noqa: SIM401
        return StrictUndefined(hint=functions.explain_absence(name))
