"""Compiles highdata to chunks, one for each name, sorted by `order`. This step is pure."""

from dataclasses import dataclass, replace
from typing import Any

from state_engine.compiler.declarations import Argument, Declaration, read_arguments
from state_engine.compiler.extend import apply_extensions
from state_engine.compiler.highdata import Highdata
from state_engine.compiler.pushes import apply_pushes
from state_engine.errors import Problems

_LAST = 1_000_000


@dataclass(eq=False, slots=True)
class Chunk:
    declaration: Declaration
    name: str
    arguments: dict[str, Argument]
    position_in_names: int = 0
    order: float = 0

    @property
    def key(self) -> str:
        declaration = self.declaration
        return f"{declaration.module}_|-{declaration.id}_|-{self.name}_|-{declaration.function}"

    @property
    def label(self) -> str:
        declaration = self.declaration
        return f"{declaration.module}: {self.name if self.position_in_names else declaration.id}"

    def sort_key(self) -> tuple[float, str]:
        return self.order, self.declaration.module + self.name + self.declaration.function

    def as_lowdata(self) -> dict[str, Any]:
        arguments = {key: each.value for key, each in self.arguments.items() if key != "names"}
        return {
            **arguments,
            "state": self.declaration.module,
            "fun": self.declaration.function,
            "name": arguments["name"] if self.position_in_names else self.name,
            "__id__": self.declaration.id,
            "__sls__": self.declaration.sls,
            "__env__": self.declaration.env,
            "order": self.order,
        }


def compile_lowdata(high: Highdata, problems: Problems, *, as_salt_shows: bool = False) -> list[Chunk]:
    high = replace(high, states={state_id: _copied(modules) for state_id, modules in high.states.items()})
    apply_extensions(high, problems)
    apply_pushes(high, problems, as_salt_shows=as_salt_shows)
    chunks: list[Chunk] = []
    excludes_any = high.excluded_ids or high.excluded_sls
    for declaration in high.declarations():
        if not (excludes_any and high.excludes(declaration)):
            with problems:
                chunks += _expand(declaration, problems)
    _number(chunks)
    return sorted(chunks, key=Chunk.sort_key)


def _copied(modules: dict[str, Declaration]) -> dict[str, Declaration]:
    return {
        module: Declaration(d.id, module, d.function, dict(d.arguments), d.sls, d.env, d.place, d.replaced)
        for module, d in modules.items()
    }


def _expand(declaration: Declaration, problems: Problems) -> list[Chunk]:
    if not declaration.function:
        raise declaration.place.refusal(
            f"{declaration.module!r} names no function. Write it as 'module.function'."
        )
    names = declaration.arguments.get("names")
    if names is None or names.value in (None, []):
        return [Chunk(declaration, declaration.name, declaration.arguments)]
    if not isinstance(names.value, list | dict):
        raise names.place.refusal("'names' must be a list.")
    chunks: dict[str, Chunk] = {}
    entries: dict[str, Any] = {}
    for key, value, place in names.place.entries(names.value):
        entry = value if isinstance(names.value, list) else key
        name, overrides = next(iter(entry.items())) if isinstance(entry, dict) and entry else (entry, [])
        if not isinstance(overrides, list) or not all(isinstance(each, dict) for each in overrides):
            raise place.refusal(f"The arguments for {name!r} must be a list of '- key: value' lines.")
        arguments = {**declaration.arguments, "name": Argument(name, place)}
        for _, item, where in place.entries(overrides):
            arguments.update(read_arguments(item, where, problems))
        text = str(arguments["name"].value)
        if entries.setdefault(text, entry) != entry:
            problems.warn(place.refusal(f"{text!r} is in 'names' twice; only the first counts."))
        chunks.setdefault(text, Chunk(declaration, text, arguments, len(chunks) + 1))
    return list(chunks.values())


def _number(chunks: list[Chunk]) -> None:
    """Gives the same numbers as Salt, so that the lowdata of the two can be compared."""
    given = [chunk.arguments["order"].value if "order" in chunk.arguments else None for chunk in chunks]
    ceiling = 1
    for order in given:
        if isinstance(order, int) and order >= ceiling:
            ceiling = order + 100
    words = {"first": 0, "last": ceiling + _LAST}
    for chunk, order in zip(chunks, given, strict=True):
        chunk.order = order if isinstance(order, int | float) else words.get(str(order), ceiling)
        if chunk.position_in_names and "order" in chunk.arguments:
            chunk.order += chunk.position_in_names / 10000
        if chunk.order < 0:
            chunk.order += words["last"]
