"""The tests that conditions make. A value of the wrong kind fails a test; it is not an error."""

import ipaddress
import itertools
import operator
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from inventory_api.signals import ip_address
from rackwright_common.errors import Invalid

_LONGEST_SEARCHED = 4096  # A machine chooses the text, and a careless pattern is slow on a long one.
_TRUE, _FALSE = ("true", "yes"), ("false", "no")


def _comparable(values: list[Any]) -> list[Any]:
    """Reports give some numbers as text, and interpolation gives more."""
    if any(isinstance(value, bool) for value in values):
        return [str(value).lower() for value in values]
    if any(isinstance(value, int | float) for value in values):
        with suppress(ValueError, TypeError):
            return [value if isinstance(value, int) else float(value) for value in values]
    return values


def _comparison(holds: Callable[[Any, Any], bool]) -> Callable[..., bool]:
    def compare(values: Any, force_strings: bool = False) -> bool:
        try:
            values = [str(value) for value in values] if force_strings else _comparable(values)
            if holds not in (operator.eq, operator.ne) and not force_strings:
                values = _comparable([*values, 0])[:-1]  # "9" is less than "10".
            return all(holds(first, second) for first, second in itertools.pairwise(values))
        except TypeError:
            return False

    return compare


def _in_net(address: Any, subnet: Any) -> bool:
    try:
        network = ipaddress.ip_network(str(subnet), strict=False)
    except ValueError:
        raise Invalid(f"{str(subnet)[:80]} is not a subnet such as 10.1.0.0/24.") from None
    return bool((text := ip_address(address)) and ipaddress.ip_address(text) in network)


def _searching(method: str) -> Callable[..., bool]:
    def search(value: Any, regex: Any) -> bool:
        try:
            pattern = re.compile(str(regex))
        except (re.error, OverflowError, RecursionError) as error:
            raise Invalid(f"the regular expression is malformed: {error}.") from None
        return value is not None and bool(getattr(pattern, method)(str(value)[:_LONGEST_SEARCHED]))

    return search


def _one_of(value: Any, values: Any) -> bool:
    return isinstance(values, list) and any(OPERATORS["eq"]([value, each]) for each in values)


OPERATORS: dict[str, Callable[..., bool]] = {
    **{name: _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "in-net": _in_net,
    "matches": _searching("fullmatch"),
    "contains": _searching("search"),
    "one-of": _one_of,
    "is-empty": lambda value: value in ("", None, [], {}),
    "is-none": lambda value: value is None,
    "is-true": lambda value: (
        value.lower() in _TRUE
        if isinstance(value, str)
        else type(value) in (bool, int, float) and bool(value)
    ),
    "is-false": lambda value: value.lower() in _FALSE if isinstance(value, str) else value in (None, False),
}
