"""Binds chunks to their state modules, so that every mistake in a tree shows before the first change."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from state_engine.arguments import build, parameters
from state_engine.compiler.declarations import Argument
from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.references import KEYWORDS
from state_engine.compiler.requisites import Graph, Requisites, Turn, link, run_order
from state_engine.controls import NO_CONTROLS, Controls
from state_engine.errors import Problems, Refusal, slip_of
from state_engine.plugin import Context, Outcome, State
from state_engine.registry import find_state

if TYPE_CHECKING:
    from state_engine.minion import Minion

_COMPILER_KEYWORDS = KEYWORDS | {"order", "name", "names"}
# They ask for nothing that the outcome depends on.
_IGNORED = frozenset({"aggregate", "fire_event", "parallel", "output_loglevel", "use_vt"})


class Step(NamedTuple):
    controls: Controls
    state: State


class Program(NamedTuple):
    steps: dict[Chunk, Step]
    graph: Graph
    turns: list[Turn]


@dataclass(kw_only=True)
class _Unusable(State):
    """Stands for a state that was refused, where `strict` is off."""

    reason: str

    def plan(self, context: Context) -> Outcome:
        return Outcome(self.reason, result=False)


def bind_all(minion: "Minion", chunks: list[Chunk], problems: Problems) -> dict[Chunk, Step]:
    binder = _Binder(minion, problems)
    return {chunk: binder.bind(chunk) for chunk in chunks}


def schedule(
    steps: dict[Chunk, Step], sls_names: set[str], problems: Problems, only_id: str | None = None
) -> Program:
    graph = link(list(steps), sls_names, problems)
    for chunk, requisites in graph.items():
        if requisites and not steps[chunk].state.can_watch():
            _watch_as_require(requisites)
    starts = [chunk for chunk in steps if only_id in (None, chunk.declaration.id)]
    turns: list[Turn] = []
    with problems:
        turns = run_order(graph, starts)
    return Program(steps, graph, turns)


def _watch_as_require(requisites: Requisites) -> None:
    for suffix in ("", "_any"):
        if edges := requisites.pop(f"watch{suffix}", None):
            requisites.setdefault(f"require{suffix}", []).extend(edges)


class _Binder:
    def __init__(self, minion: "Minion", problems: Problems) -> None:
        self._minion = minion
        self._problems = problems
        self._complain = problems.add if minion.opts["strict"] else problems.warn
        self._classes: dict[tuple[str, str], tuple[type[State], frozenset[str], frozenset[str]]] = {}

    def bind(self, chunk: Chunk) -> Step:
        try:
            return self._bind(chunk)
        except Refusal as refusal:
            self._complain(refusal)
            return Step(NO_CONTROLS, _Unusable(name=chunk.name, reason=str(refusal)))

    def _class(self, chunk: Chunk) -> tuple[type[State], frozenset[str], frozenset[str]]:
        """With the arguments that are known for it, and those of them that the engine takes care of."""
        module, function = key = chunk.declaration.module, chunk.declaration.function
        if key not in self._classes:
            try:
                state_class = find_state(self._minion, module, function)
            except ValueError as error:
                raise chunk.declaration.place.refusal(str(error)) from None
            own = {*parameters(state_class), *state_class.ignored}
            controls = frozenset(parameters(Controls).keys() - own)
            self._classes[key] = state_class, controls | own | _COMPILER_KEYWORDS | _IGNORED, controls
        return self._classes[key]

    def _bind(self, chunk: Chunk) -> Step:
        at, given = chunk.declaration.place, chunk.arguments
        state_class, known, control_names = self._class(chunk)
        _check_keywords(chunk)
        name = Argument(chunk.name, given["name"].place if "name" in given else at)
        if not KEYWORDS.isdisjoint(given):
            _check_requisites(chunk, has_strays=not known.issuperset(given))
        extra = {} if known.issuperset(given) else self._extra(chunk, state_class, known)
        controls = NO_CONTROLS
        if not control_names.isdisjoint(given):
            controls = build(Controls, {key: given[key] for key in control_names & given.keys()}, at)
        state = build(state_class, {**given, "name": name}, at)
        if extra:
            state.extra = extra
        try:
            state.verify(self._minion)
            controls.verify(self._minion)
        except ValueError as error:
            raise at.refusal(str(error)) from None
        return Step(controls, state)

    def _extra(self, chunk: Chunk, state_class: type[State], known: frozenset[str]) -> dict[str, object]:
        function = f"{chunk.declaration.module}.{chunk.declaration.function}"
        passed_on = state_class.takes_extra(chunk.arguments)
        # The keys under a `context` that is indented too little are meant as variables, whatever their names.
        meant = passed_on and any(
            each.value is None for key, each in chunk.arguments.items() if key == "context"
        )
        extra = {key: each for key, each in chunk.arguments.items() if key not in known}
        for key, (_, place, _) in extra.items():
            message = f"{function} does not support the argument {key!r}."
            if key in state_class.unsupported:
                self._complain(place.refusal(message))
            elif not meant and (real := slip_of(key, known - {"prerequired", "use"})):
                self._complain(place.refusal(f"{message} Did you mean {real!r}?"))
            elif not (passed_on or key.startswith("win_")):
                self._problems.warn(place.refusal(f"{function} has no argument {key!r}; it is ignored."))
        return {key: each.value for key, each in extra.items()} if passed_on else {}


def _check_keywords(chunk: Chunk) -> None:
    name, order = chunk.arguments.get("name"), chunk.arguments.get("order")
    if name and not isinstance(name.value, str | None) and not chunk.position_in_names:
        raise name.place.refusal(f"YAML reads this name as {name.value!r}, not as text; quote it.")
    if order and not isinstance(order.value, int | float) and order.value not in ("first", "last"):
        raise order.place.refusal("'order' must be a number, 'first' or 'last'.")


def _check_requisites(chunk: Chunk, *, has_strays: bool) -> None:
    """Salt lets only some be empty. Without its list, a state would run when it must not."""
    for key, (value, place, _) in chunk.arguments.items():
        if value is None and key in (KEYWORDS if has_strays else ("require", "watch", "prereq", "onchanges")):
            raise place.refusal(f"{key!r} is empty. If the lines below belong to it, indent them further.")
