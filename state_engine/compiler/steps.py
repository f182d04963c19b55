"""Binds chunks to their state modules, so that every mistake in a tree shows before the first change."""

from typing import NamedTuple

from state_engine.arguments import build, parameters
from state_engine.compiler import requisites
from state_engine.compiler.highdata import Highdata
from state_engine.compiler.lowdata import Chunk, compile_lowdata
from state_engine.errors import Problems, choices
from state_engine.guards import Guards
from state_engine.plugin import State
from state_engine.registry import find_state

_COMPILER_KEYWORDS = requisites.KEYWORDS | {"order"}
# Salt has these for every state. They are not slips, so no other name is offered for them.
_UNSUPPORTED = frozenset(
    {"require_any", "watch_any", "onchanges_any", "onfail", "onfail_in", "onfail_any", "onfail_all"}
    | {"prereq", "prereq_in", "use", "use_in", "listen", "listen_in"}
    | {"check_cmd", "retry", "failhard", "parallel", "runas", "umask", "reload_modules"}
)


class Step(NamedTuple):
    chunk: Chunk
    requisites: requisites.Requisites
    guards: Guards
    state: State


def compile_steps(high: Highdata) -> list[Step]:
    """The steps in the order in which they run."""
    chunks = compile_lowdata(high)
    problems = Problems()
    graph = requisites.link(chunks, high.sls_names, problems)
    steps: dict[Chunk, Step] = {}
    for chunk in chunks:
        with problems.gather():
            steps[chunk] = Step(chunk, graph[chunk], *_bind(chunk, problems))
    with problems.gather():
        order = requisites.run_order(graph)
    problems.refuse_if_any()
    return [steps[chunk] for chunk in order]


def _bind(chunk: Chunk, problems: Problems) -> tuple[Guards, State]:
    declaration = chunk.declaration
    try:
        state_class = find_state(declaration.module, declaration.function)
    except ValueError as error:
        raise declaration.place.refusal(str(error)) from None
    own = parameters(state_class)
    known = {*own, *parameters(Guards), *_COMPILER_KEYWORDS}
    for key, argument in chunk.arguments.items():
        if key in known:
            continue
        with problems.gather():
            if key in _UNSUPPORTED:
                raise argument.place.refusal(f"{key!r} is not supported.")
            function = f"{declaration.module}.{declaration.function}"
            offer = choices(key, {*known, "names"} - {key})
            raise argument.place.refusal(f"{function} does not support the argument {key!r}.{offer}")
    return build(Guards, chunk.arguments, declaration.place), build(
        state_class, chunk.arguments, declaration.place
    )
