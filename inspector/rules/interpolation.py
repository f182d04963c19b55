"""Filling in `{inventory[cpu][count]}` and `{node.name}`. A field only ever looks into objects and lists."""

import functools
import json
import re
import string
from collections.abc import Callable, Mapping
from typing import Any

from rackwright_common.errors import Invalid, did_you_mean

ROOTS = ("inventory", "plugin_data", "data", "node", "ports", "item")
_FIELD = re.compile(r"(\w+)((?:\.\w+|\[[^][]+\])*)")
_STEP = re.compile(r"""\.(\w+)|\[['"]?(.+?)['"]?\]""")
_FORMAT = re.compile(r"(.?[<>^])?0?\d{0,2}(\.\d)?[dfsxX]?")  # Two digits of width, so it cannot fill memory.
_Piece = tuple[str, tuple[str, ...] | None, str]


class Missing(Exception):
    """The data has no such field. The argument is its name."""


def check(value: object) -> None:
    _mapped(value, _pieces)


def fill(
    value: Any, context: Mapping[str, Any], *, typed: bool = False, escape: Callable[[str], str] = str
) -> Any:
    """Text that is one whole field gives a list or object as it is; with `typed`, numbers and null too."""

    def filled(text: str) -> Any:
        pieces = _pieces(text)
        if len(pieces) == 1 and pieces[0][1] and not (pieces[0][0] or pieces[0][2]):
            found = _look_up(pieces[0][1], context)
            if typed or isinstance(found, dict | list):
                return _mapped(found, lambda each: each.replace("\0", ""))
        return "".join(
            literal + (escape(_formatted(_look_up(path, context), path, spec)) if path else "")
            for literal, path, spec in pieces
        )

    return _mapped(value, filled)


def _mapped(value: Any, change: Callable[[str], Any]) -> Any:
    """A copy with each text changed."""
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@functools.lru_cache(4096)
def _pieces(text: str) -> list[_Piece]:
    doubling = "For a literal brace, write it twice."
    try:
        parsed = list(string.Formatter().parse(text))
    except ValueError:
        raise Invalid(f"a text has a lone brace. {doubling}") from None
    pieces: list[_Piece] = []
    for literal, field, spec, conversion in parsed:
        if field is None:
            pieces.append((literal, None, ""))
            continue
        found = _FIELD.fullmatch(field.strip())
        if not found or found[1] not in ROOTS:
            hint = did_you_mean(found[1], ROOTS) if found else ""
            raise Invalid(f"a field in braces must begin with one of {', '.join(ROOTS)}.{hint} {doubling}")
        path = (found[1], *(dotted or indexed for dotted, indexed in _STEP.findall(found[2])))
        if any(step.startswith("__") for step in path) or conversion or not _FORMAT.fullmatch(spec or ""):
            raise Invalid(f"{{{field[:80]}}} asks for more than data and a simple format.")
        pieces.append((literal, path, spec or ""))
    return pieces


def _look_up(path: tuple[str, ...], context: Mapping[str, Any]) -> Any:
    value: Any = context
    for step in path:
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif (
            isinstance(value, list)
            and re.fullmatch(r"-?[0-9]{1,6}", step)
            and -len(value) <= int(step) < len(value)
        ):
            value = value[int(step)]
        else:
            raise Missing(".".join(path))
    return value


def _formatted(value: Any, path: tuple[str, ...], spec: str) -> str:
    if value is None:
        raise Missing(".".join(path))
    try:
        return format(json.dumps(value) if isinstance(value, dict | list) else value, spec).replace("\0", "")
    except (ValueError, OverflowError):
        raise Invalid(f"{'.'.join(path)} does not fit the format {spec}.") from None
