"""Finds state modules: the files in `states/`, then those of installed packages."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from state_engine.errors import choices
from state_engine.plugin import State

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "rackwright.state_modules"


def find_state(module: str, function: str) -> type[State]:
    states = _load(module)
    if function not in states:
        name = f"{module}.{function}"
        offer = choices(name, (f"{module}.{each}" for each in states))
        raise ValueError(f"The state function {name!r} is not supported.{offer}")
    return states[function]


@cache
def installed_modules() -> "EntryPoints":
    # Importing this and reading every package's metadata takes longer than a small run.
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)


@cache
def _built_in_modules() -> list[str]:
    return [path.stem for path in (Path(__file__).parent / "states").glob("[!_]*.py")]


@cache
def _load(module: str) -> dict[str, type[State]]:
    if module in _built_in_modules():
        return dict(import_module(f"state_engine.states.{module}").STATES)

    installed = installed_modules()
    if module not in installed.names:
        offer = choices(module, {*_built_in_modules(), *installed.names})
        raise ValueError(f"The state module {module!r} is not supported.{offer}")
    try:
        return dict(installed[module].load().STATES)
    except Exception as error:  # Importing another package's code can raise anything.
        raise ValueError(
            f"The state module {module!r} failed to load: {type(error).__name__}: {error}"
        ) from None
