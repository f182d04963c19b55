"""Renders SLS files and all that they include into highdata."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import count
from typing import Any

from state_engine.compiler.declarations import Argument, Declaration, read_declarations
from state_engine.compiler.sls_files import Wanted, expand, read_sls, relative_name
from state_engine.errors import Problems
from state_engine.render.renderer import Renderer
from state_engine.source import Place, Source

FIRST_DEFAULT_ORDER = 10000


@dataclass
class Highdata:
    # By ID, then by module. A file's own IDs come before those of its includes.
    states: dict[str, dict[str, Declaration]] = field(default_factory=dict)
    extensions: list[dict[str, Declaration]] = field(default_factory=list)
    excluded_ids: set[str] = field(default_factory=set)
    excluded_sls: set[str] = field(default_factory=set)
    sls_names: set[str] = field(default_factory=set)

    def declarations(self) -> Iterator[Declaration]:
        return (declaration for modules in self.states.values() for declaration in modules.values())

    def excludes_sls(self, sls: str) -> bool:
        return any(fnmatchcase(sls, pattern) for pattern in self.excluded_sls)

    def excludes(self, declaration: Declaration) -> bool:
        return declaration.id in self.excluded_ids or self.excludes_sls(declaration.sls)

    def as_data(self) -> dict[str, Any]:
        """As `state.show_highstate` prints it."""
        data: dict[str, Any] = {}
        for modules in self.states.values():
            data |= _as_data(modules)
        excluded = [{"sls": sls} for sls in sorted(self.excluded_sls)]
        excluded += [{"id": each} for each in sorted(self.excluded_ids)]
        extras = {"__extend__": [_as_data(modules) for modules in self.extensions], "__exclude__": excluded}
        return data | {key: value for key, value in extras.items() if value}


def _as_data(modules: dict[str, Declaration]) -> dict[str, Any]:
    first = next(iter(modules.values()))
    body = {module: declaration.as_highdata() for module, declaration in modules.items()}
    return {first.id: {**body, "__sls__": first.sls, "__env__": first.env}}


def render_highdata(renderer: Renderer, wanted: list[Wanted], problems: Problems) -> Highdata:
    reader = _Reader(renderer, problems)
    seen: set[tuple[str, str]] = set()
    orders = count(FIRST_DEFAULT_ORDER)
    # Each level holds a file's includes that are still to read, and its own states, numbered after those.
    stack: list[tuple[Iterator[Wanted], list[Declaration]]] = [(reader.expanded(wanted), [])]
    while stack:
        item = next(stack[-1][0], None)
        if item is None:
            for declaration in stack.pop()[1]:
                if "order" not in declaration.arguments and renderer.minion.opts["state_auto_order"]:
                    declaration.arguments["order"] = Argument(next(orders), declaration.place)
        elif (item.env, item.sls) not in seen:
            seen.add((item.env, item.sls))
            with problems:
                includes, own = reader.read(item)
                stack.append((reader.expanded(includes), own))
    return reader.high


def highdata_from(data: dict[str, Any], env: str, problems: Problems) -> Highdata:
    """For states that come from no file."""
    at = Place(Source("state.single", ""), 1)
    states = {key: read_declarations(key, body, at, "", env, problems) for key, body in data.items()}
    return Highdata(states, sls_names={""})


class _Reader:
    def __init__(self, renderer: Renderer, problems: Problems) -> None:
        self.high = Highdata()
        self._renderer = renderer
        self._problems = problems
        self._id_places: dict[str, Place] = {}

    def expanded(self, wanted: list[Wanted]) -> Iterator[Wanted]:
        found: list[Wanted] = []
        for item in wanted:
            with self._problems:
                found += expand(self._renderer.roots, item)
        return iter(found)

    def read(self, item: Wanted) -> tuple[list[Wanted], list[Declaration]]:
        self.high.sls_names.add(item.sls)
        data, at = read_sls(self._renderer, item)
        includes: list[Wanted] = []
        own: list[Declaration] = []
        for key, body, place in at.entries(data):
            with self._problems:
                if key == "include":
                    includes = [_include(entry, item, where) for entry, where in _listed(key, body, place)]
                elif key == "exclude":
                    self._exclude(_listed(key, body, place))
                elif key == "extend":
                    self._extend(body, place, item)
                else:
                    own += self._declare(key, body, place, item)
        return includes, own

    def _declare(self, state_id: Any, body: Any, place: Place, item: Wanted) -> list[Declaration]:
        first = self._id_places.setdefault(state_id, place)
        if first is not place:
            other = self.high.states.get(state_id, {}).values()
            where = "".join({f" in environment {each.env!r}" for each in other if each.env != item.env})
            raise place.refusal(f"Duplicate ID {state_id!r}; the first is at {first}{where}.")
        modules = read_declarations(state_id, body, place, item.sls, item.env, self._problems)
        self.high.states[state_id] = modules
        return list(modules.values())

    def _extend(self, body: Any, at: Place, item: Wanted) -> None:
        if not isinstance(body, dict | None):
            raise at.refusal("'extend' must have IDs indented under it, without dashes.")
        for state_id, each, place in at.entries(body or {}):
            modules = read_declarations(state_id, each, place, item.sls, item.env, self._problems)
            self.high.extensions.append(modules)

    def _exclude(self, entries: list[tuple[Any, Place]]) -> None:
        for entry, place in entries:
            kind, value = next(iter(entry.items())) if isinstance(entry, dict) and entry else ("sls", entry)
            if kind not in ("sls", "id") or not isinstance(value, str):
                raise place.refusal("'exclude' takes lines of the forms '- sls: NAME' and '- id: ID'.")
            (self.high.excluded_sls if kind == "sls" else self.high.excluded_ids).add(value)


def _listed(key: str, body: Any, at: Place) -> list[tuple[Any, Place]]:
    if not isinstance(body, list | None):
        raise at.refusal(f"{key!r} must be a list: start each line with a dash and a space.")
    return [(entry, place) for _, entry, place in at.entries(body or [])]


def _include(entry: Any, item: Wanted, place: Place) -> Wanted:
    env, name = next(iter(entry.items())) if isinstance(entry, dict) and entry else (item.env, entry)
    if not isinstance(name, str):
        raise place.refusal(f"{entry!r} is neither the name of an SLS nor 'environment: name'.")
    return Wanted(str(env), relative_name(name, place), place)
