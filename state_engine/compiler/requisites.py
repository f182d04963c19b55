"""Resolves requisites to a graph of chunks, and the graph to the order of the run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import filter as filter_by_glob
from functools import cached_property
from typing import NamedTuple

from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.references import KEYWORDS, ORDERING, Reference, references
from state_engine.compiler.sls_files import is_glob
from state_engine.errors import Problems, Refusal, nearest
from state_engine.source import Place

_LONGEST_CYCLE_SHOWN = 20
# Finding the nearest name reads every ID, which is too slow to do for thousands of mistakes.
_MOST_OFFERS = 10


@dataclass(eq=False, slots=True)
class Group:
    """What one reference matches. All who use it share it, so that `sls:` costs the sum, not the product."""

    chunks: list[Chunk]


class Edge(NamedTuple):
    group: Group
    place: Place


class Turn(NamedTuple):
    chunk: Chunk
    # Only a look at what the chunk would do, for those that have it as a `prereq`.
    dry: bool


Requisites = dict[str, list[Edge]]
Graph = dict[Chunk, Requisites]
_Node = tuple[Chunk | Group, bool]


class _Index:
    def __init__(self, chunks: list[Chunk], sls_names: set[str]) -> None:
        self._chunks = chunks
        self._sls_names = sls_names
        self._groups: dict[tuple[str, str], Group] = {}
        self._offers: dict[tuple[str, str], str] = {}

    @cached_property
    def _tables(self) -> dict[str, dict[str, list[int]]]:
        """The positions of chunks by what a requisite calls them: `id`, `sls` or a module, then a value."""
        tables: dict[str, dict[str, list[int]]] = defaultdict(dict)
        tables["sls"] = {sls: [] for sls in sorted(self._sls_names)}
        for position, chunk in enumerate(self._chunks):
            declaration = chunk.declaration
            tables["sls"][declaration.sls].append(position)
            for value in {declaration.id, chunk.name}:
                tables["id"].setdefault(value, []).append(position)
                tables[declaration.module].setdefault(value, []).append(position)
        return tables

    def find(self, reference: Reference) -> Edge:
        scope, value, place = reference
        if (scope, value) not in self._groups:
            table = self._tables[scope]
            keys = [value] if value in table else []
            if is_glob(value):
                keys += filter_by_glob(table, value)
            if not keys:
                raise place.refusal(f"The requisite {reference} matches no state.{self._hint(scope, value)}")
            positions = sorted({position for key in keys for position in table[key]})
            self._groups[scope, value] = Group([self._chunks[position] for position in positions])
        return Edge(self._groups[scope, value], place)

    def _hint(self, scope: str, value: str) -> str:
        if scope != "sls" and value in self._tables["id"]:
            return (
                f" Did you mean '{self._chunks[self._tables['id'][value][0]].declaration.module}: {value}'?"
            )
        if (scope, value) not in self._offers and len(self._offers) < _MOST_OFFERS:
            self._offers[scope, value] = nearest(value, self._tables[scope])
        return self._offers.get((scope, value)) or " Is its SLS included, and not excluded?"


def link(chunks: list[Chunk], sls_names: set[str], problems: Problems) -> Graph:
    index = _Index(chunks, sls_names)
    graph: Graph = {chunk: {} for chunk in chunks}
    for chunk, requisites in graph.items():
        if KEYWORDS.isdisjoint(chunk.arguments):
            continue
        for kind in (*ORDERING, "listen", "listen_in"):
            if kind in chunk.arguments:
                with problems:
                    if edges := [index.find(each) for each in references(kind, chunk.arguments[kind])]:
                        requisites[kind] = edges
    _answer_prereqs(graph)
    return graph


def _answer_prereqs(graph: Graph) -> None:
    """A `prereq` may match more chunks than the one declaration that lowdata marks as `prerequired`."""
    for chunk, requisites in graph.items():
        for group, place in requisites.get("prereq", ()):
            for target in group.chunks:
                edges = graph[target].setdefault("prerequired", [])
                if not any(chunk in edge.group.chunks for edge in edges):
                    edges.append(Edge(Group([chunk]), place))


def _needs(graph: Graph, node: _Node) -> Iterator[tuple[_Node, Place | None]]:
    thing, dry = node
    if isinstance(thing, Group):
        yield from (((chunk, dry), None) for chunk in thing.chunks)
    elif requisites := graph[thing]:
        for kind in ORDERING[:-1] if dry else ORDERING:
            for edge in requisites.get(kind, ()):
                yield (edge.group, kind == "prereq"), edge.place


def run_order(graph: Graph, starts: list[Chunk]) -> list[Turn]:
    """Takes the chunks in turn, each after its requisites, depth first."""
    done: dict[_Node, None] = {}
    for start in starts:
        if not graph[start]:
            done[start, False] = None
            continue
        # A dict serves as the stack, because it also answers "is this on the path?" at once.
        path: dict[_Node, Iterator[tuple[_Node, Place | None]]] = {
            (start, False): _needs(graph, (start, False))
        }
        while path:
            node = next(reversed(path))
            needed, _ = next(path[node], (None, None))
            if needed is None:
                path.popitem()
                done[node] = None
            elif needed in path:
                walked = list(path)
                raise _cycle(graph, walked[walked.index(needed) :])
            elif needed not in done:
                path[needed] = _needs(graph, needed)
    return [Turn(thing, dry) for thing, dry in done if isinstance(thing, Chunk)]


def _cycle(graph: Graph, nodes: list[_Node]) -> Refusal:
    if isinstance(nodes[0][0], Group):
        nodes = nodes[1:] + nodes[:1]
    members = [thing for thing, _ in nodes if isinstance(thing, Chunk)]
    lines = [f"{members[0].declaration.place}: These requisites form a cycle:", f"  {members[0].label}"]
    for number, target in enumerate([*members[1:], members[0]][:_LONGEST_CYCLE_SHOWN]):
        node, group = nodes[2 * number], nodes[2 * number + 1]
        place = next(place for needed, place in _needs(graph, node) if needed == group)
        lines.append(f"  -> needs {'a dry run of ' if group[1] else ''}{target.label} ({place})")
    if len(members) > _LONGEST_CYCLE_SHOWN:
        lines.append(f"  -> and {len(members) - _LONGEST_CYCLE_SHOWN} more, back to {members[0].label}")
    return Refusal("\n".join(lines))
