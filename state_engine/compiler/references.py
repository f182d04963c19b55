"""The words for requisites, and how the lines under them name other states."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import filter as filter_by_glob
from functools import cached_property
from typing import Any, NamedTuple

from state_engine.compiler.declarations import Argument, Declaration
from state_engine.compiler.highdata import Highdata
from state_engine.compiler.sls_files import is_glob
from state_engine.source import Place

# A state's requisites run in this order of kinds, wherever the SLS lists them.
ORDERING = (
    *("require", "require_any", "watch", "watch_any", "prereq"),
    *("onfail", "onfail_any", "onfail_all", "onchanges", "onchanges_any", "prerequired"),
)
APPENDING = frozenset([*ORDERING, "listen"])
PUSHING = frozenset(
    ["require_in", "watch_in", "onfail_in", "onchanges_in", "prereq_in", "prereq", "use", "use_in"]
)
KEYWORDS = APPENDING | PUSHING | {"listen_in"}


class Reference(NamedTuple):
    scope: str  # A module, `sls` or `id`.
    value: str
    place: Place

    def __str__(self) -> str:
        return f"'{self.scope}: {self.value}'"


def references(keyword: str, argument: Argument) -> Iterator[Reference]:
    if isinstance(argument.value, dict) and keyword.endswith("_in"):
        yield from _read(argument.value, argument.place)
    elif isinstance(argument.value, list):
        for entry, place in argument.items():
            yield from _read(entry if isinstance(entry, dict) else {"id": entry}, place)
    elif argument.value is not None:
        raise argument.place.refusal(f"{keyword!r} must be a list of lines such as '- file: ID'.")


def _read(entry: dict[Any, Any], place: Place) -> Iterator[Reference]:
    for scope, value in entry.items():
        if value is None:  # A template left it empty, which Salt passes over.
            continue
        if not isinstance(scope, str) or type(value) not in (str, int):
            raise place.refusal(f"{entry!r} is not a requisite. Write '- module: ID'.")
        if "." in scope:
            raise place.refusal(
                f"A requisite names only the module: write '{scope.partition('.')[0]}: {value}'."
            )
        yield Reference(scope, str(value), place)


def appended(old: Argument | None, new: list[tuple[Any, Place]], at: Place) -> Argument:
    items = [*(old.items() if old and isinstance(old.value, list) else ()), *new]
    return Argument([item for item, _ in items], old.place if old else at, [place for _, place in items])


class Declarations:
    """Finds what `extend`, `use` and `*_in` mean: whole declarations, where `require` means chunks."""

    def __init__(self, high: Highdata) -> None:
        self._high = high

    @cached_property
    def _by_sls(self) -> dict[str, list[Declaration]]:
        found: dict[str, list[Declaration]] = {sls: [] for sls in sorted(self._high.sls_names)}
        for declaration in self._high.declarations():
            found[declaration.sls].append(declaration)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for declaration in self._high.declarations():
            names = declaration.arguments.get("names")
            listed = names.value if names and isinstance(names.value, list) else []
            keys = [next(iter(each), "") if isinstance(each, dict) else each for each in listed]
            for name in dict.fromkeys(map(str, [declaration.id, declaration.name, *keys])):
                found[name].append(declaration)
        return found

    @cached_property
    def _by_any_value(self) -> dict[str, list[Declaration]]:
        found = defaultdict(list)
        for declaration in self._high.declarations():
            for text in {
                each.value for each in declaration.arguments.values() if isinstance(each.value, str)
            }:
                found[text].append(declaration)
        return found

    def in_sls(self, pattern: str) -> list[Declaration] | None:
        names = [pattern] if pattern in self._by_sls else filter_by_glob(self._by_sls, pattern)
        return [each for name in names for each in self._by_sls[name]] if names else None

    def find(self, scope: str, value: str, *, globs: bool = True) -> list[Declaration]:
        modules = self._high.states.get(value, {})
        if scope == "id" and modules:
            return [next(iter(modules.values()))]
        if scope in modules:
            return [modules[scope]]
        found = [each for each in self._by_name.get(value, ()) if scope in ("id", each.module)]
        if not found and globs and is_glob(value):
            matched = (each for name in filter_by_glob(self._by_name, value) for each in self._by_name[name])
            return list(dict.fromkeys(each for each in matched if scope in ("id", each.module)))
        # Salt also finds a state by the value of any other argument.
        return found or [each for each in self._by_any_value.get(value, ()) if each.module == scope]
