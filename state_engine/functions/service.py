"""Reads and commands services."""

from collections.abc import Callable

from state_engine.arguments import word
from state_engine.minion import Minion
from state_engine.system.services import Service, Services


def available(minion: Minion, name: str) -> bool:
    return Services(minion).look(word(name)) is not None


def status(minion: Minion, name: str) -> bool:
    return (Services(minion).look(word(name)) or Service()).running


def enabled(minion: Minion, name: str) -> bool:
    return (Services(minion).look(word(name)) or Service()).enabled is not False


def systemctl_reload(minion: Minion) -> bool:
    minion.shell.check("systemctl", "daemon-reload")
    return True


def _command(verb: str) -> Callable[[Minion, str], bool]:
    def command(minion: Minion, name: str) -> bool:
        Services(minion).act(verb, word(name))
        return True

    command.__name__ = verb
    return command


_VERBS = ("start", "stop", "restart", "reload", "enable", "disable", "mask", "unmask")
FUNCTIONS = [available, status, enabled, systemctl_reload, *map(_command, _VERBS)]
