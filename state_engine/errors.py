"""Refusals, which stop a run before it changes anything, and the failure of one state."""

import re
from collections.abc import Iterable
from types import TracebackType

MAX_MESSAGES = 100
TYPE_NAMES: dict[type, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}


class Refusal(Exception):
    """One or more messages, each complete enough to act on."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages


class PillarRefusal(Refusal):
    """It has an exit code of its own."""


class StateFailed(Exception):
    """Fails the state, with the message as its comment."""


class Missing(StateFailed):
    """The state needs something that is not there. In a dry run, an earlier command might yet make it."""


class Problems:
    """`with problems:` gathers a refusal and goes on, so that one run reports many mistakes."""

    def __init__(self) -> None:
        # As keys, a mistake inside a loop or under `names` is listed once and not for each turn.
        self.errors: dict[str, None] = {}
        self.warnings: dict[str, None] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if isinstance(error, Refusal) and not isinstance(error, PillarRefusal):
            self.add(error)
            return True
        return False

    def add(self, refusal: Refusal) -> None:
        self.errors |= dict.fromkeys(refusal.messages)

    def warn(self, refusal: Refusal) -> None:
        self.warnings |= dict.fromkeys(refusal.messages)

    def refuse_if_any(self) -> None:
        if self.errors:
            raise Refusal(*shortened(by_place(self.errors), "errors"))


def by_place(messages: Iterable[str]) -> list[str]:
    """File by file and line by line, whichever stage found each."""
    places = {message: re.findall(r"^([^:]*):?(\d*)", message)[0] for message in messages}
    files = {name: number for number, name in enumerate(dict.fromkeys(name for name, _ in places.values()))}
    return sorted(places, key=lambda message: (files[places[message][0]], int(places[message][1] or 0)))


def shortened(messages: Iterable[str], noun: str) -> list[str]:
    kept = list(messages)
    if len(kept) > MAX_MESSAGES:
        kept[MAX_MESSAGES:] = [f"{len(kept) - MAX_MESSAGES} more {noun} are not shown."]
    return kept


def describe(error: BaseException) -> str:
    """Our own errors speak for themselves; any other needs its type."""
    if isinstance(error, StateFailed | Refusal | OSError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing if none is close."""
    from difflib import get_close_matches

    matches = get_close_matches(word, list(known), n=1, cutoff=0.75)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def choices(word: str, known: Iterable[str]) -> str:
    """The closest known word, or else all of them."""
    names = sorted(known)
    return nearest(word, names) or f" Supported: {', '.join(names)}."


def slip_of(word: str, known: Iterable[str]) -> str | None:
    """The known word that differs by case, or by one letter added, dropped, changed or swapped."""
    word = word.lower().strip()
    return next((each for each in sorted(known) if _one_slip_apart(word, each)), None)


def _one_slip_apart(one: str, other: str) -> bool:
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    swapped = one[1:2] + one[:1] + one[2:]
    return other in (one[1:], swapped) or other[1:] in (one, one[1:])
