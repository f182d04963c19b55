"""Refusals: the reasons for which a run stops before it changes anything."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

MAX_MESSAGES = 100


class Refusal(Exception):
    """One or more messages, each complete enough to act on."""

    def __init__(self, *messages: str) -> None:
        super().__init__("\n".join(messages))
        self.messages = messages


class Problems:
    """Gathers refusals, so that one run reports many mistakes."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextmanager
    def gather(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._messages += refusal.messages

    def refuse_if_any(self) -> None:
        if self._messages:
            # A mistake inside a loop or under `names` would otherwise be listed once for each turn.
            messages = list(dict.fromkeys(self._messages))
            if len(messages) > MAX_MESSAGES:
                messages[MAX_MESSAGES:] = [f"{len(messages) - MAX_MESSAGES} more errors are not shown."]
            raise Refusal(*messages)


def nearest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known word, or nothing if none is close."""
    from difflib import get_close_matches

    matches = get_close_matches(word, list(known), n=1, cutoff=0.75)
    return f" Did you mean {matches[0]!r}?" if matches else ""


def choices(word: str, known: Iterable[str]) -> str:
    """The closest known word, or else all of them."""
    names = sorted(known)
    return nearest(word, names) or f" Supported: {', '.join(names)}."
