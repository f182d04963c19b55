"""Functions for trying the engine out."""

from typing import Any

from state_engine.minion import Minion


def ping(minion: Minion) -> bool:
    return True


def true(minion: Minion) -> bool:
    return True


def false(minion: Minion) -> bool:
    return False


def echo(minion: Minion, text: Any) -> Any:
    return text


def arg(minion: Minion, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return {"args": list(args), "kwargs": kwargs}


def exception(minion: Minion, message: str = "Test Exception") -> None:
    raise RuntimeError(message)


FUNCTIONS = [ping, true, false, echo, arg, exception]
