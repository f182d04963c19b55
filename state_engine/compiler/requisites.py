"""Resolves requisites to a graph of chunks, and the graph to the order of the run."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import filter as filter_by_glob
from typing import Any, NamedTuple

from state_engine.compiler.lowdata import Chunk
from state_engine.errors import Problems, Refusal, nearest
from state_engine.source import Place

# A chunk's requisites run in this order of kinds, wherever the SLS lists them.
KINDS = ("require", "watch", "onchanges")
KEYWORDS = frozenset([*KINDS, *(f"{kind}_in" for kind in KINDS)])
_LONGEST_CYCLE_SHOWN = 20
# Finding the nearest name reads every ID, which is too slow to do for thousands of mistakes.
_MOST_OFFERS = 10


class Edge(NamedTuple):
    target: Chunk
    place: Place
    # From a `*_in` on the target, as opposed to a requisite on the chunk itself.
    pushed: bool


Requisites = dict[str, list[Edge]]
Graph = dict[Chunk, Requisites]


class _Index:
    """Chunks by what a requisite may call them: `id`, `sls` or a module, then the value."""

    def __init__(self, chunks: list[Chunk], sls_names: set[str]) -> None:
        self._positions = {chunk: position for position, chunk in enumerate(chunks)}
        self._offers: dict[tuple[str, str], str] = {}
        self._tables: dict[str, dict[str, list[Chunk]]] = defaultdict(dict)
        self._tables["sls"] = {sls: [] for sls in sorted(sls_names)}
        for chunk in chunks:
            declaration = chunk.declaration
            self._tables["sls"][declaration.sls].append(chunk)
            for value in {declaration.id, chunk.name}:
                self._tables["id"].setdefault(value, []).append(chunk)
                self._tables[declaration.module].setdefault(value, []).append(chunk)

    def find(self, scope: str, value: str, place: Place) -> list[Chunk]:
        table = self._tables[scope]
        keys = [value] if value in table else []
        if any(character in value for character in "*?["):
            keys += filter_by_glob(table, value)
        if not keys:
            raise place.refusal(
                f"The requisite '{scope}: {value}' matches no state.{self._hint(scope, value)}"
            )
        return sorted({chunk for key in keys for chunk in table[key]}, key=self._positions.__getitem__)

    def _hint(self, scope: str, value: str) -> str:
        if scope != "sls" and value in self._tables["id"]:
            return f" Did you mean '{self._tables['id'][value][0].declaration.module}: {value}'?"
        if (scope, value) not in self._offers and len(self._offers) < _MOST_OFFERS:
            self._offers[scope, value] = nearest(value, self._tables[scope])
        return self._offers.get((scope, value)) or " Is its SLS included?"


def link(chunks: list[Chunk], sls_names: set[str], problems: Problems) -> Graph:
    """Takes `chunks` in the order of their declarations, which is the order in which `*_in` adds edges."""
    by_order = sorted(chunks, key=Chunk.sort_key)
    index = _Index(by_order, sls_names)
    graph: Graph = {chunk: {} for chunk in by_order}
    for chunk in chunks:
        for kind in KINDS:
            for target, place in _targets(chunk, kind, index, problems):
                graph[chunk].setdefault(kind, []).append(Edge(target, place, pushed=False))
    for chunk in chunks:
        for kind in KINDS:
            for dependant, place in _targets(chunk, f"{kind}_in", index, problems):
                graph[dependant].setdefault(kind, []).append(Edge(chunk, place, pushed=True))
    return graph


def _targets(chunk: Chunk, keyword: str, index: _Index, problems: Problems) -> list[tuple[Chunk, Place]]:
    targets: list[tuple[Chunk, Place]] = []
    if argument := chunk.arguments.get(keyword):
        with problems.gather():
            if not isinstance(argument.value, list):
                raise argument.place.refusal(f"{keyword!r} must be a list of lines such as '- file: ID'.")
            for _, entry, place in chunk.declaration.document.entries(argument.value):
                targets += [(target, place) for target in index.find(*_read_reference(entry, place), place)]
    return targets


def _read_reference(entry: Any, place: Place) -> tuple[str, str]:
    scope, value = next(iter(entry.items())) if isinstance(entry, dict) and len(entry) == 1 else ("id", entry)
    if not isinstance(scope, str) or not isinstance(value, str):
        raise place.refusal(
            f"{entry!r} is not a requisite. Write '- module: ID', and quote an ID that is a number."
        )
    if "." in scope:
        raise place.refusal(f"A requisite names only the module: write '{scope.partition('.')[0]}: {value}'.")
    return scope, value


def _edges(requisites: Requisites) -> Iterator[Edge]:
    for kind in KINDS:
        yield from requisites.get(kind, ())


def run_order(graph: Graph) -> list[Chunk]:
    """Takes chunks by `order`, each after its requisites, depth first."""
    done: dict[Chunk, None] = {}
    for start in graph:
        # A dict serves as the stack, because it also answers "is this chunk on the path?" at once.
        path = {start: _edges(graph[start])}
        while path:
            chunk = next(reversed(path))
            edge = next(path[chunk], None)
            if edge is None:
                path.popitem()
                done[chunk] = None
            elif edge.target in path:
                walked = list(path)
                raise _cycle(graph, walked[walked.index(edge.target) :])
            elif edge.target not in done:
                path[edge.target] = _edges(graph[edge.target])
    return list(done)


def _cycle(graph: Graph, members: list[Chunk]) -> Refusal:
    lines = [f"{members[0].declaration.place}: These requisites form a cycle:", f"  {members[0].label}"]
    for chunk, target in zip(members[:_LONGEST_CYCLE_SHOWN], [*members[1:], members[0]], strict=False):
        place = next(edge.place for edge in _edges(graph[chunk]) if edge.target is target)
        lines.append(f"  -> needs {target.label} ({place})")
    if len(members) > _LONGEST_CYCLE_SHOWN:
        lines.append(f"  -> and {len(members) - _LONGEST_CYCLE_SHOWN} more, back to {members[0].label}")
    return Refusal("\n".join(lines))


def as_lowdata(chunk: Chunk, requisites: Requisites) -> dict[str, Any]:
    """The chunk as `state.show_lowstate` prints it, with what other chunks' `*_in` added."""
    low = chunk.as_lowdata()
    for kind, edges in requisites.items():
        pushers = [edge.target.declaration for edge in edges if edge.pushed]
        distinct = dict.fromkeys((each.module, each.id) for each in pushers)
        low[kind] = [*low.get(kind, []), *({module: state_id} for module, state_id in distinct)]
    return low
