"""Orders package versions as dpkg and rpm do, and matches them against what a state asks for."""

import operator
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

Compare = Callable[[str, str], int]
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


def _split(version: str) -> tuple[int, str, str]:
    epoch, rest = re.findall(r"^(?:(\d+):)?(.*)", version)[0]
    upstream, dash, release = rest.rpartition("-")
    return (int(epoch or 0), upstream, release) if dash else (int(epoch or 0), rest, "")


def _order(left: list[Any], right: list[Any], end: Any) -> int:
    pairs = zip_longest(left, right, fillvalue=end)
    return next((-1 if one < other else 1 for one, other in pairs if one != other), 0)


def _debian_parts(text: str) -> list[tuple[list[int], int]]:
    def weight(character: str) -> int:
        return -1 if character == "~" else ord(character) + (0 if character.isalpha() else 256)

    runs = re.findall(r"(\D*)(\d*)", text)
    return [([*map(weight, letters), 0], int(digits or 0)) for letters, digits in runs]


def compare_debian(left: str, right: str) -> int:
    one, other = _split(left), _split(right)
    orders = (_order(_debian_parts(one[part]), _debian_parts(other[part]), ([0], 0)) for part in (1, 2))  # type: ignore[arg-type]
    return _order([one[0]], [other[0]], 0) or next(filter(None, orders), 0)


def _rpm_parts(text: str) -> list[tuple[int, Any]]:
    marks = {"~": (-1, 0), "^": (1, 0)}
    parts = re.findall(r"\d+|[a-zA-Z]+|[~^]", text)
    return [marks.get(part) or ((3, int(part)) if part.isdecimal() else (2, part)) for part in parts]


def compare_rpm(left: str, right: str) -> int:
    """A version without a release equals all of its releases."""
    (epoch, version, release), (other_epoch, other_version, other_release) = _split(left), _split(right)
    return (
        _order([epoch], [other_epoch], 0)
        or _order(_rpm_parts(version), _rpm_parts(other_version), (0, 0))
        or (
            _order(_rpm_parts(release), _rpm_parts(other_release), (0, 0)) if release and other_release else 0
        )
    )


def satisfies(version: str, wanted: str, compare: Compare) -> bool:
    """`wanted` is a version, a glob, or comparisons such as `>=1.2,<2`. Without an epoch it allows any."""
    for condition in wanted.split(","):
        sign, bound = re.findall(r"^\s*([<>!=]*)\s*(\S*)", condition)[0]
        have = version if ":" in bound else version.split(":")[-1]
        if "*" in bound:
            holds = fnmatchcase(have, bound) != (sign == "!=")
        else:
            holds = _OPERATORS.get(sign, operator.eq)(compare(have, bound), 0)
        if not holds:
            return False
    return True
