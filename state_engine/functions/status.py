"""This machine's clock."""

from time import strftime

from state_engine.minion import Minion


def time(minion: Minion, format: str = "%A, %d. %B %Y %I:%M%p") -> str:
    return strftime(format)


FUNCTIONS = [time]
