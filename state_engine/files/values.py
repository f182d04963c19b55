"""Converters for the arguments that describe files. Each raises ValueError with what is wrong."""

import os
import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache
from typing import Annotated, Any

from state_engine.nested import as_list


def absolute_path(value: Any) -> str:
    path = os.path.expanduser(value) if isinstance(value, str) else ""  # noqa: PTH111
    if not path.startswith("/") or "\0" in path:
        raise ValueError("it must be an absolute path.")
    return path


@lru_cache(maxsize=64)
def _octal(text: str) -> int:
    digits = re.fullmatch(r"(?:0o|0*)([0-7]{1,4})", text.strip("\"'"))
    if not digits:
        raise ValueError("it must be octal digits, such as 0644.")
    return int(digits[1], 8)


def octal_mode(value: Any) -> int:
    return _octal(str(value))


KEEP = -1


def _mode_or_keep(value: Any) -> int:
    return KEEP if value in ("keep", "Keep") else _octal(str(value))


def _owner(value: Any) -> str | int:
    if type(value) not in (str, int) or value == "":
        raise ValueError("it must be a name or a number.")
    owner: str | int = value
    return owner


def contents_text(value: Any) -> str | bytes:
    if isinstance(value, bytes):
        return value
    if any(isinstance(line, dict | list | None) for line in as_list(value)):
        raise ValueError("it must be text or a list of lines. Quote a line that holds ': '.")
    # An empty item gives no line, as in Salt, so that moving from Salt rewrites no file.
    return text_of(line for item in as_list(value) for line in str(item).splitlines())


def lines_of(text: str) -> list[str]:
    """`splitlines` would also split at a form feed or U+2028, and so make a line of half a comment."""
    return text.removesuffix("\n").split("\n") if text else []


def text_of(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def regex(value: Any, flags: int = re.MULTILINE) -> re.Pattern[str]:
    try:
        return re.compile(str(value), flags)
    except re.error as error:
        raise ValueError(f"{value!r} is not a regular expression: {error}.") from None


def _patterns(value: Any) -> re.Pattern[str]:
    """Globs, or regular expressions after `E@`, as one pattern to search with."""
    parts = (
        each[2:] if each.startswith("E@") else rf"\A{translate(each)}" for each in map(str, as_list(value))
    )
    return regex("|".join(f"(?:{part})" for part in parts) or r"\Z.", 0)


def _encoding(value: Any) -> str:
    try:
        "".encode(value), b"\0\0\0\0".decode(value, "ignore")
    except (LookupError, TypeError):
        raise ValueError("there is no such encoding.") from None
    return str(value)


AbsolutePath = Annotated[str, absolute_path]
Mode = Annotated[int, octal_mode]
ModeOrKeep = Annotated[int, _mode_or_keep]
Owner = Annotated[str | int, _owner]
Patterns = Annotated[re.Pattern[str], _patterns]
Encoding = Annotated[str, _encoding]
