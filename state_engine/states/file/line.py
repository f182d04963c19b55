"""file.line."""

import re
from dataclasses import dataclass
from typing import Literal

from state_engine.files.access import Access, access_for
from state_engine.files.values import Mode, Owner, lines_of, text_of
from state_engine.plugin import Context, Outcome, StateFailed
from state_engine.states.file.edits import Edit, Suffix


def _matching(lines: list[str], probe: str) -> list[int]:
    """As a regular expression if some line matches it so, and otherwise as plain text."""
    try:
        found = [number for number, line in enumerate(lines) if re.search(probe, line)]
    except re.error:
        found = []
    return found or [number for number, line in enumerate(lines) if probe.strip() in line]


@dataclass(kw_only=True, eq=False, repr=False)
class Line(Edit):
    mode: Literal["ensure", "replace", "delete", "insert"]
    content: str | None = None
    match: str | None = None
    location: Literal["start", "end"] | None = None
    before: str | None = None
    after: str | None = None
    indent: bool = True
    quiet: bool = False
    create: bool = False
    user: Owner | None = None
    group: Owner | None = None
    file_mode: Mode | None = None
    backup: Suffix = ""

    def __post_init__(self) -> None:
        if self.content is None and not (self.mode == "delete" and self.match):
            raise ValueError("The argument 'content' is missing.")
        if self.mode == "insert" and not (self.location or self.before or self.after):
            raise ValueError("'mode: insert' needs 'location', 'before' or 'after'.")
        if self.mode == "ensure" and not (self.before or self.after):
            raise ValueError("'mode: ensure' needs 'before' or 'after'.")
        if self.mode in ("delete", "replace") and not (self.match or self.content or "").strip():
            raise ValueError("'match' is empty, so it would match every line.")

    def when_missing(self, context: Context) -> Outcome | Access:
        if self.create:
            return access_for(context, self.user, self.group, self.file_mode)
        return Outcome(f"{self.name} does not exist") if self.quiet else super().when_missing(context)

    def edited(self, context: Context, text: str) -> str:
        old = lines_of(text)
        if self.mode in ("delete", "replace"):
            new = self._substituted(old)
        else:
            new = self._at_an_end(old) if self.location else self._beside_anchor(old)
        ends_as_before = new[-1:] == old[-1:] and not text.endswith("\n")
        return "\n".join(new) if ends_as_before else text_of(new)

    @property
    def _text(self) -> str:
        return (self.content or "").rstrip("\n")

    def _like(self, model: str) -> str:
        return model[: len(model) - len(model.lstrip())] + self._text.strip() if self.indent else self._text

    def _substituted(self, lines: list[str]) -> list[str]:
        """As in Salt, only the first match counts: a plain word may be part of many other lines."""
        if not (found := _matching(lines, self.match or self._text)):
            return lines
        first = found[0]
        if self.mode == "delete":
            return [line for line in lines if line != lines[first]]
        return [*lines[:first], self._like(lines[first]), *lines[first + 1 :]]

    def _is_ours(self, lines: list[str]) -> bool:
        return "\n".join(lines).strip() == self._text.strip()

    def _at_an_end(self, lines: list[str]) -> list[str]:
        size = self._text.count("\n") + 1
        if lines and self._is_ours(lines[:size] if self.location == "start" else lines[-size:]):
            return lines
        if self.location == "start" or not lines:
            return [self._text, *lines]
        return [*lines, self._like(lines[-1])]

    def _anchor(self, lines: list[str], argument: str, probe: str) -> int:
        found = [each for each in _matching(lines, probe) if not self._is_ours([lines[each]])]
        if len(found) != 1:
            raise StateFailed(f"{argument!r} must match one line of {self.name}, and matches {len(found)}")
        return found[0]

    def _beside_anchor(self, lines: list[str]) -> list[str]:
        size = self._text.count("\n") + 1
        if self.before:
            stop = model = self._anchor(lines, "before", self.before)
            start, beside = stop, lines[max(stop - size, 0) : stop]
        else:
            model = self._anchor(lines, "after", self.after or "")
            start = stop = model + 1
            beside = lines[start : start + size]
        if self.before and self.after:
            first = self._anchor(lines, "after", self.after) + 1
            if first > stop:
                raise StateFailed(f"In {self.name}, the line for 'after' comes later than that for 'before'")
            if any(self._is_ours([line]) for line in lines[first:stop]) and self.mode == "insert":
                return lines
            if self.mode == "ensure":
                if stop - first > size:
                    raise StateFailed(f"{self.name} has more than one line between 'after' and 'before'")
                start, beside = first, lines[first:stop]
        if beside and self._is_ours(beside):
            return lines
        model = max(start - 1, 0) if self.mode == "ensure" else model
        return [*lines[:start], self._like(lines[model]), *lines[stop:]]
