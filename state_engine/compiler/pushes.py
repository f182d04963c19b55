"""Turns `*_in`, `prereq` and `use` into arguments of the declarations that they concern."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from state_engine.compiler.declarations import Argument, Declaration
from state_engine.compiler.highdata import Highdata
from state_engine.compiler.references import KEYWORDS, PUSHING, Declarations, Reference, appended, references
from state_engine.errors import Problems, nearest
from state_engine.source import Place

_NOT_USED = KEYWORDS | {"name", "names", "order"}


class _Target(NamedTuple):
    declaration: Declaration
    called: str  # Its ID or its name, as the requisite has it.
    place: Place


def apply_pushes(high: Highdata, problems: Problems, *, as_salt_shows: bool) -> None:
    """With `as_salt_shows`, targets repeat as in Salt's lowdata, and what only a run needs may be missing."""
    pushes = _Pushes(high, problems, as_salt_shows)
    for declaration in high.declarations():
        if PUSHING.isdisjoint(declaration.arguments):
            continue
        for keyword, argument in [*declaration.replaced, *declaration.arguments.items()]:
            if keyword in PUSHING and (keyword == "use_in" or not high.excludes(declaration)):
                with problems:
                    pushes.gather(declaration, keyword, argument)
    pushes.apply()


class _Pushes:
    """Gathers everything before it changes anything, so that `use` is not transitive."""

    def __init__(self, high: Highdata, problems: Problems, as_salt_shows: bool) -> None:
        self._high = high
        self._problems = problems
        self._as_salt_shows = as_salt_shows
        self._declarations = Declarations(high)
        # Salt adds them target by target, as each is called, and that sets the order of the run.
        self._requisites: dict[str, list[tuple[Declaration, str, Any, Place]]] = defaultdict(list)
        self._used: dict[Declaration, dict[str, Argument]] = defaultdict(dict)

    def gather(self, own: Declaration, keyword: str, argument: Argument) -> None:
        myself = {own.module: own.id}
        for other, called, place in self._targets(keyword, argument):
            if keyword in ("use", "use_in"):
                self._use(*((own, other) if keyword == "use" else (other, own)))
            elif keyword == "prereq":
                self._requisites[other.id].append((other, "prerequired", myself, place))
            elif not self._high.excludes(other):
                if keyword == "prereq_in":
                    self._requisites[own.id].append((own, "prerequired", {other.module: called}, place))
                self._requisites[called].append((other, keyword.removesuffix("_in"), myself, place))

    def _use(self, taker: Declaration, giver: Declaration) -> None:
        self._requisites.setdefault(taker.id, [])
        self._used[taker] |= {key: each for key, each in giver.arguments.items() if key not in _NOT_USED}

    def _targets(self, keyword: str, argument: Argument) -> Iterator[_Target]:
        so_far: list[_Target] = []
        repeats = self._as_salt_shows and isinstance(argument.value, list)
        for reference in references(keyword, argument):
            found = self._find(keyword, reference)
            # For each line of the list, Salt takes the lines before it again, back to the last `sls`.
            so_far = so_far + found if repeats and reference.scope != "sls" else found
            yield from so_far if found else ()

    def _find(self, keyword: str, reference: Reference) -> list[_Target]:
        scope, value, place = reference
        found = self._declarations.in_sls(value) if scope == "sls" else self._declarations.find(scope, value)
        if found or (found is not None and scope == "sls"):
            literal = scope not in ("id", "sls") and len(found) == 1 and value == found[0].name
            return [_Target(each, value if literal else each.id, place) for each in found]
        hint = nearest(value, self._high.sls_names if scope == "sls" else self._high.states)
        if scope != "sls" and (others := self._declarations.find("id", value)):
            hint = f" Did you mean '{others[0].module}: {value}'?"
        refusal = place.refusal(
            f"{reference} in {keyword!r} matches no state.{hint or ' Is its SLS included?'}"
        )
        if keyword.startswith("use"):
            self._problems.warn(refusal)
        elif keyword != "prereq" and not (self._as_salt_shows and scope in ("id", "sls")):
            self._problems.add(refusal)
        return []

    def apply(self) -> None:
        for taker, arguments in self._used.items():
            taker.arguments = arguments | taker.arguments
        added: dict[tuple[Declaration, str], list[tuple[Any, Place]]] = defaultdict(list)
        for pushes in self._requisites.values():
            for target, kind, entry, place in pushes:
                added[target, kind].append((entry, place))
        for (target, kind), items in added.items():
            old = target.arguments.get(kind)
            with self._problems:
                if old:
                    list(references(kind, old))
                target.arguments[kind] = appended(old, items, items[0][1])
