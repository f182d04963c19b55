"""Renders SLS files and all that they include into highdata."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from state_engine.compiler.declarations import Declaration, read_declarations
from state_engine.compiler.top import Wanted
from state_engine.errors import Problems, Refusal
from state_engine.render.renderer import Renderer
from state_engine.render.yaml_reader import Document
from state_engine.source import Place

_FIRST_DEFAULT_ORDER = 10000


@dataclass
class Highdata:
    declarations: list[Declaration] = field(default_factory=list)
    sls_names: set[str] = field(default_factory=set)


def render_highdata(renderer: Renderer, wanted: list[Wanted]) -> Highdata:
    high = Highdata()
    problems = Problems()
    seen: set[tuple[str, str]] = set()
    id_places: dict[str, Place] = {}
    orders = count(_FIRST_DEFAULT_ORDER)
    # Each level holds a file's includes that are still to read, and its own states, numbered after those.
    stack: list[tuple[Iterator[Wanted], list[Declaration]]] = [(iter(wanted), [])]
    while stack:
        item = next(stack[-1][0], None)
        if item is None:
            for declaration in stack.pop()[1]:
                if "order" not in declaration.arguments:
                    declaration.default_order = next(orders)
        elif (item.env, item.sls) not in seen:
            seen.add((item.env, item.sls))
            high.sls_names.add(item.sls)
            with problems.gather():
                document = _render(renderer, item)
                own = _declarations(document, item, id_places, problems)
                high.declarations += own
                stack.append((iter(_includes(document, item)), own))
    problems.refuse_if_any()
    return high


def _render(renderer: Renderer, item: Wanted) -> Document:
    refusal = item.place.refusal if item.place else Refusal
    if any(character in item.sls for character in "*?["):
        raise refusal(f"Globs in SLS names, as in {item.sls!r}, are not supported.")
    stem = item.sls.replace(".", "/")
    for name in (f"{stem}.sls", f"{stem}/init.sls"):
        try:
            path = renderer.roots.find(item.env, name)
        except ValueError as error:
            raise refusal(f"The SLS {item.sls!r} cannot be used: {error}") from None
        if path:
            document = renderer.document(item.env, name, path, item.sls)
            if not isinstance(document.data, dict | None):
                raise Place(document.source, 1).refusal("An SLS file must map IDs to states.")
            document.data = document.data or {}
            return document
    hint = " Leave out '.sls'." if item.sls.endswith(".sls") else ""
    raise refusal(
        f"No SLS {item.sls!r} in environment {item.env!r}: looked for {stem}.sls and {stem}/init.sls.{hint}"
    )


def _declarations(
    document: Document, item: Wanted, id_places: dict[str, Place], problems: Problems
) -> list[Declaration]:
    declarations = []
    for key in document.data:
        place = document.place(document.data, key)
        with problems.gather():
            if key in ("extend", "exclude"):
                raise place.refusal(f"{key!r} is not supported.")
            if key in id_places:
                raise place.refusal(f"Duplicate ID {key!r}; the first is at {id_places[key]}.")
            if key != "include":
                id_places[key] = place
                declarations += read_declarations(document, key, item.sls, item.env)
    return declarations


def _includes(document: Document, item: Wanted) -> list[Wanted]:
    names = document.data.get("include", [])
    if not isinstance(names, list):
        raise document.place(document.data, "include").refusal("'include' must be a list of SLS names.")
    includes = []
    for _, name, place in document.entries(names):
        if not isinstance(name, str):
            raise place.refusal(f"{name!r} is not supported in 'include'; expected the name of an SLS.")
        if dots := len(name) - len(name.lstrip(".")):
            parts = document.source.name.split("/")
            if dots > len(parts):
                raise place.refusal(f"The include {name!r} leads outside the file roots.")
            name = ".".join([*parts[:-dots], name[dots:]]).rstrip(".")
        includes.append(Wanted(item.env, name, place))
    return includes
