"""The text of a tree's files, and places in it that errors can point to."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

from state_engine.errors import Refusal

ODD_SPACES = {
    "\u00a0": "a no-break space (U+00A0)",
    "\u2002": "an en space (U+2002)",
    "\u2003": "an em space (U+2003)",
    "\u2009": "a thin space (U+2009)",
    "\u200b": "a zero-width space (U+200B)",
    "\u202f": "a narrow no-break space (U+202F)",
    "\u3000": "a full-width space (U+3000)",
    "\ufeff": "a byte order mark (U+FEFF)",
}
_LOOKALIKES = {
    **ODD_SPACES,
    "\uff1a": "a full-width colon (U+FF1A)",
    "\u2013": "an en dash (U+2013)",
    "\u2212": "a minus sign (U+2212)",
    "\u2018": "a curly quote (U+2018)",
    "\u201c": "a curly quote (U+201C)",
}


def read_text(path: Path, name: str) -> str:
    """Reads UTF-8 without its byte order mark, with every kind of line end as LF."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise Refusal(f"{name}: Cannot be read: {error.strerror}.") from None
    return decode_text(data, name)


def decode_text(data: bytes, name: str) -> str:
    if b"\0" in data:
        raise Refusal(f"{name}:1: The file is UTF-16 or binary. Save it as UTF-8.")
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal(
            f"{name}:{line}: Byte 0x{data[error.start]:02X} is not UTF-8. Save the file as UTF-8."
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


class Source:
    """Text that is ready for YAML. If Jinja made it, `trace` gives the `file:line` behind each line."""

    def __init__(self, name: str, text: str, trace: Callable[[], list[str]] | None = None) -> None:
        self.name = name
        self.text = text
        # The line of each key or item, by the id of its dict or list. The data itself stays plain.
        self.lines: dict[int, list[int]] = {}
        self._trace = trace
        self._origins: list[str] | None = None

    @cached_property
    def _text_lines(self) -> list[str]:
        return self.text.split("\n")

    def locate(self, line: int) -> str:
        if self._trace is None:
            return f"{self.name}:{line}"
        if self._origins is None:
            self._origins = self._trace()
        if not self._origins:
            return f"{self.name} (line {line} after Jinja)"
        return self._origins[min(line, len(self._origins)) - 1]

    def likely_cause(self, line: int) -> str:
        """Names a character on the line that looks like YAML's syntax and is not."""
        text = "".join(self._text_lines[line - 1 : line])
        if text.lstrip(" ").startswith("\t"):
            return " The line is indented with a tab; use spaces."
        for character, description in _LOOKALIKES.items():
            if character in text:
                return f" The line holds {description}; retype it."
        return ""


class Place(NamedTuple):
    source: Source
    line: int

    def __str__(self) -> str:
        return self.source.locate(self.line)

    def entries(self, container: dict[Any, Any] | list[Any]) -> Iterator[tuple[Any, Any, "Place"]]:
        """The key (or index), value and place of everything in a dict or list that stands here."""
        source = self.source
        lines = source.lines.get(id(container), ())
        items = container.items() if isinstance(container, dict) else enumerate(container)
        for (key, value), line in zip(items, lines if len(lines) == len(container) else repeat(self.line)):  # noqa: B905
            yield key, value, Place(source, line)

    def of(self, container: dict[Any, Any], key: Any) -> "Place":
        return next(place for each, _, place in self.entries(container) if each == key)

    def refusal(self, message: str) -> Refusal:
        return Refusal(f"{self}: {message}{self.source.likely_cause(self.line)}")
