"""Finds state modules: the files in `states/`, then those of installed packages."""

from functools import cache
from importlib import import_module
from pathlib import Path

from state_engine.errors import choices
from state_engine.plugin import State

ENTRY_POINT_GROUP = "rackwright.state_modules"


def find_state(module: str, function: str) -> type[State]:
    states = _load(module)
    if function not in states:
        name = f"{module}.{function}"
        offer = choices(name, (f"{module}.{each}" for each in states))
        raise ValueError(f"The state function {name!r} is not supported.{offer}")
    return states[function]


@cache
def _load(module: str) -> dict[str, type[State]]:
    built_in = [path.stem for path in (Path(__file__).parent / "states").glob("[!_]*.py")]
    if module in built_in:
        return dict(import_module(f"state_engine.states.{module}").STATES)

    # Importing this and reading every package's metadata takes longer than a small run.
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if module not in installed.names:
        offer = choices(module, {*built_in, *installed.names})
        raise ValueError(f"The state module {module!r} is not supported.{offer}")
    try:
        return dict(installed[module].load().STATES)
    except Exception as error:  # Importing another package's code can raise anything.
        raise ValueError(
            f"The state module {module!r} failed to load: {type(error).__name__}: {error}"
        ) from None
