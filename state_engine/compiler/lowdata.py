"""Compiles highdata to chunks, one for each name, each with its `order`. This step is pure."""

from dataclasses import dataclass
from typing import Any

from state_engine.compiler.declarations import Argument, Declaration, read_arguments
from state_engine.compiler.highdata import Highdata
from state_engine.errors import Problems

_LAST = 1_000_000


@dataclass(eq=False)
class Chunk:
    declaration: Declaration
    name: str
    arguments: dict[str, Argument]
    position_in_names: int = 0
    order: float = 0

    @property
    def key(self) -> str:
        declaration = self.declaration
        return "_|-".join([declaration.module, declaration.id, self.name, declaration.function])

    @property
    def label(self) -> str:
        declaration = self.declaration
        return f"{declaration.module}: {self.name if self.position_in_names else declaration.id}"

    def sort_key(self) -> tuple[float, str]:
        return self.order, self.declaration.module + self.name + self.declaration.function

    def as_lowdata(self) -> dict[str, Any]:
        return {
            **{key: argument.value for key, argument in self.arguments.items()},
            "state": self.declaration.module,
            "fun": self.declaration.function,
            "name": self.name,
            "__id__": self.declaration.id,
            "__sls__": self.declaration.sls,
            "__env__": self.declaration.env,
            "order": self.order,
        }


def compile_lowdata(high: Highdata) -> list[Chunk]:
    problems = Problems()
    chunks: list[Chunk] = []
    for declaration in high.declarations:
        with problems.gather():
            chunks += _expand(declaration)
    problems.refuse_if_any()
    _number(chunks)
    return chunks


def _expand(declaration: Declaration) -> list[Chunk]:
    shared = {"name": Argument(declaration.id, declaration.place), **declaration.arguments}
    names = shared.pop("names", Argument([], declaration.place))
    if not isinstance(names.value, list):
        raise names.place.refusal("'names' must be a list.")
    if not names.value:
        return [_chunk(declaration, shared, 0)]
    chunks: dict[str, Chunk] = {}
    entries: dict[str, Any] = {}
    for _, entry, place in declaration.document.entries(names.value):
        name = entry
        overrides: Any = []
        if isinstance(entry, dict) and len(entry) == 1:
            [(name, overrides)] = entry.items()
        if not isinstance(overrides, list) or not all(isinstance(each, dict) for each in overrides):
            raise place.refusal(f"The arguments for {name!r} must be a list of '- key: value' lines.")
        arguments = {
            **shared,
            "name": Argument(name, place),
            **read_arguments(declaration.document, overrides),
        }
        chunk = _chunk(declaration, arguments, len(chunks) + 1)
        if entries.setdefault(chunk.name, entry) != entry:
            raise place.refusal(f"{chunk.name!r} is in 'names' twice, with different arguments.")
        chunks.setdefault(chunk.name, chunk)
    return list(chunks.values())


def _chunk(declaration: Declaration, arguments: dict[str, Argument], position: int) -> Chunk:
    name = arguments["name"]
    if not isinstance(name.value, str):
        raise name.place.refusal(f"YAML reads this name as {name.value!r}, not as text; quote it.")
    order = arguments.get("order")
    if order and type(order.value) not in (int, float) and order.value not in ("first", "last"):
        raise order.place.refusal("'order' must be a number, 'first' or 'last'.")
    return Chunk(declaration, name.value, arguments, position)


def _number(chunks: list[Chunk]) -> None:
    """Gives the same numbers as Salt, so that the lowdata of the two can be compared."""
    given = [
        c.arguments["order"].value if "order" in c.arguments else c.declaration.default_order for c in chunks
    ]
    ceiling = 1
    for order in given:
        if isinstance(order, int) and order >= ceiling:
            ceiling = order + 100
    words = {"first": 0, "last": ceiling + _LAST}
    for chunk, order in zip(chunks, given, strict=True):
        chunk.order = words[order] if isinstance(order, str) else order
        if chunk.position_in_names:
            chunk.order += chunk.position_in_names / 10000
        if chunk.order < 0:
            chunk.order += words["last"]
