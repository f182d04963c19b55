"""Lists what this engine offers."""

from state_engine.arguments import parameters
from state_engine.minion import Minion
from state_engine.registry import all_states


def list_functions(minion: Minion, module: str = "") -> list[str]:
    return [name for name in minion.functions if module in ("", name.partition(".")[0])]


def list_filters(minion: Minion) -> list[str]:
    return sorted(minion.renderer.sandbox(minion.env, "", "", is_sls=True)[0].filters)


def list_state_functions(minion: Minion, module: str = "") -> list[str]:
    return [name for name in all_states(minion) if module in ("", name.partition(".")[0])]


def state_argspec(minion: Minion, module: str = "") -> dict[str, list[str]]:
    states = all_states(minion).items()
    return {
        name: list(parameters(each)) for name, each in states if module in ("", name, name.partition(".")[0])
    }


FUNCTIONS = [list_functions, list_filters, list_state_functions, state_argspec]
