"""Draws the order of a run, with the reason for each place in it."""

from collections.abc import Iterator

from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.steps import Program

_MOST_NAMED = 8


def _numbers(program: Program) -> dict[Chunk, int]:
    return {chunk: number for number, chunk in enumerate((each for each, dry in program.turns if not dry), 1)}


def _title(chunk: Chunk) -> str:
    declaration = chunk.declaration
    name = f" [{chunk.name}]" if chunk.position_in_names else ""
    return f"{declaration.module}.{declaration.function}  {declaration.id}{name}".replace("\n", "\\n")


def _links(program: Program, chunk: Chunk) -> Iterator[tuple[str, list[Chunk]]]:
    for keyword, edges in program.graph[chunk].items():
        yield keyword, list(dict.fromkeys(each for edge in edges for each in edge.group.chunks))


def as_text(program: Program) -> str:
    numbers, lines = _numbers(program), []
    width = len(str(len(numbers)))
    for chunk, number in numbers.items():
        lines.append(f"{number:>{width}}  {_title(chunk)}  ({chunk.declaration.place})")
        for keyword, targets in _links(program, chunk):
            named = [f"{numbers[each]} {each.label}" for each in targets[:_MOST_NAMED]]
            named += [f"and {len(targets) - _MOST_NAMED} more"] * (len(targets) > _MOST_NAMED)
            lines += (f"{'':>{width}}    {keyword} <- {each}" for each in named)
    return "\n".join(lines) or "No state would run."


def as_dot(program: Program) -> str:
    """For Graphviz. An arrow leads to the state that has the requisite."""
    numbers, lines = _numbers(program), ["digraph states {", "  rankdir=LR;", "  node [shape=box];"]
    for chunk, number in numbers.items():
        label = _title(chunk).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        lines.append(f'  {number} [label="{number}. {label}"];')
        for keyword, targets in _links(program, chunk):
            lines += (f'  {numbers[each]} -> {number} [label="{keyword}"];' for each in targets)
    return "\n".join([*lines, "}"])
