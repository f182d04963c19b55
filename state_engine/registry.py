"""Finds state and execution modules: the tree's own, then the built-in ones, then plug-ins."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from state_engine.errors import choices, describe

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from state_engine.minion import Minion
    from state_engine.plugin import State

ENTRY_POINT_GROUP = "rackwright.state_modules"


@cache
def installed_modules() -> "EntryPoints":
    # Importing this and reading every package's metadata takes longer than a small run.
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)


@cache
def built_in_modules(package: str) -> list[str]:
    return sorted(path.stem for path in (Path(__file__).parent / package).glob("[!_]*"))


class LazyStates(Mapping[str, "type[State]"]):
    """The `STATES` of a package, each as `file.Class`. Only the files that a run uses are imported."""

    def __init__(self, package: str, /, **places: str) -> None:
        self._package = package
        self._places = places

    def __getitem__(self, function: str) -> "type[State]":
        file, _, name = self._places[function].partition(".")
        state: type[State] = getattr(import_module(f"{self._package}.{file}"), name)
        return state

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def find_state(minion: "Minion", module: str, function: str) -> "type[State]":
    own = minion.custom.states(module) if minion.roots.have_folder("_states") else {}
    if function in own:
        return own[function]
    states = _load_states(module)
    if function in states:
        return states[function]
    name = f"{module}.{function}"
    if own or states:
        offer = choices(name, (f"{module}.{each}" for each in {*own, *states}))
        raise ValueError(f"The state function {name!r} is not supported.{offer}")
    offer = choices(module, {*built_in_modules("states"), *installed_modules().names})
    raise ValueError(f"The state module {module!r} is not supported.{offer}")


def all_states(minion: "Minion") -> "dict[str, type[State]]":
    modules = sorted(
        {*built_in_modules("states"), *installed_modules().names, *minion.custom.modules("_states")}
    )
    found = ((module, {**_load_states(module), **minion.custom.states(module)}) for module in modules)
    return {f"{module}.{name}": each for module, states in found for name, each in sorted(states.items())}


def _load_states(module: str) -> "Mapping[str, type[State]]":
    if module in built_in_modules("states"):
        states: Mapping[str, type[State]] = import_module(f"state_engine.states.{module}").STATES
        return states
    if module not in installed_modules().names:
        return {}
    try:
        return dict(installed_modules()[module].load().STATES)
    except Exception as error:  # Importing another package's code can raise anything.
        raise ValueError(f"The state module {module!r} failed to load: {describe(error)}") from None


class UnknownFunction(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Functions(Mapping[str, Callable[..., Any]]):
    """The execution functions by `module.function`. Users' code knows it as `__salt__`."""

    def __init__(self, minion: "Minion") -> None:
        self._minion = minion
        self._modules: dict[str, dict[str, Callable[..., Any]]] = {}

    def module(self, name: str) -> dict[str, Callable[..., Any]]:
        if name not in self._modules:
            found: dict[str, Callable[..., Any]] = {}
            if name in built_in_modules("functions"):
                listed = import_module(f"state_engine.functions.{name}").FUNCTIONS
                found = {each.__name__.rstrip("_"): partial(each, self._minion) for each in listed}
            if self._minion.roots.have_folder("_modules"):
                found |= self._minion.custom.functions(name)
            self._modules[name] = found
        return self._modules[name]

    def forget_modules(self) -> None:
        self._modules.clear()

    def __contains__(self, name: object) -> bool:
        module, _, function = str(name).partition(".")
        return function in self.module(module)

    def __getitem__(self, name: str) -> Callable[..., Any]:
        module, _, function = name.partition(".")
        if function not in self.module(module):
            raise UnknownFunction(self.explain_absence(name))
        return self.module(module)[function]

    def verify(self, name: str) -> None:
        """A module of the tree that declined to load may yet do so, after `reload_modules`."""
        if name not in self and not self._minion.custom.failure("_modules", name.partition(".")[0]):
            raise ValueError(self.explain_absence(name))

    def explain_absence(self, name: str) -> str:
        module = name.partition(".")[0]
        if broken := self._minion.custom.failure("_modules", module):
            return broken
        known = [f"{module}.{each}" for each in self.module(module)]
        offer = choices(name, known) if known else choices(module, self._module_names())
        return f"The function {name!r} is not supported.{offer}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self.module(name):
            raise AttributeError(name)
        return SimpleNamespace(**self.module(name))

    def _module_names(self) -> list[str]:
        return sorted({*built_in_modules("functions"), *self._minion.custom.modules("_modules")})

    def __iter__(self) -> Iterator[str]:
        return (f"{module}.{each}" for module in self._module_names() for each in sorted(self.module(module)))

    def __len__(self) -> int:
        return sum(1 for _ in self)
