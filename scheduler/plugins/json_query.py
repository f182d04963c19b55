"""The expressions of the hint `query`, such as ["and", [">=", "$free_ram_mb", 1024], ["=", "$host", "a"]]."""

import json
import operator
from typing import Any

from rackwright_common.errors import Invalid, did_you_mean
from scheduler.plugins.host_state import VALUES, HostState

MAX_TERMS = 200
_COMPARISONS = {"=": operator.eq, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_OPERATORS = (*_COMPARISONS, "in", "not", "or", "and")


def parse(hint: object) -> list[Any]:
    """It comes as JSON text from the openstack client, and may be a list from anyone else."""
    if isinstance(hint, list) and len(hint) == 1 and str(hint[0]).lstrip().startswith("["):
        [hint] = hint  # Any hint may come as a list of one.
    try:
        query = json.loads(hint) if isinstance(hint, str) else hint
    except (ValueError, RecursionError) as error:
        raise Invalid(f"hints.query: this is not JSON: {error}.") from None
    if not isinstance(query, list):
        raise Invalid('hints.query: this must be a list, such as [">=", "$free_ram_mb", 1024].')
    terms = [query]
    for term in terms:
        if isinstance(term, list) and term:
            if term[0] not in _OPERATORS:
                raise Invalid(
                    f"hints.query: {str(term[0])[:40]} is not one of the operators {' '.join(_OPERATORS)}."
                )
            if len(term) < (2 if term[0] in ("not", "or", "and") else 3):
                raise Invalid(f"hints.query: {term[0]} has too few operands, in {json.dumps(term)[:80]}.")
            terms += term[1:]
        elif (
            isinstance(term, str)
            and term.startswith("$")
            and (name := term[1:].partition(".")[0]) not in VALUES
        ):
            raise Invalid(f"hints.query: a host has no ${name[:80]}.{did_you_mean(name, VALUES)}")
        if len(terms) > MAX_TERMS:
            raise Invalid(f"hints.query: this has more than {MAX_TERMS} terms.")
    return query


def holds(query: list[Any], host: HostState) -> bool:
    """A host with a value that cannot be compared, such as text with a number, does not pass."""
    try:
        result = _value(query, host)
    except TypeError:
        return False
    return any(result) if isinstance(result, list) else bool(result)


def _value(term: Any, host: HostState) -> Any:
    """As in Nova, an operand without a value is left out, and "not" gives a list."""
    if isinstance(term, str):
        return _variable(term[1:], host) if term.startswith("$") else term or None
    if not isinstance(term, list):
        return term
    if not term:
        return True
    word, operands = term[0], [value for each in term[1:] if (value := _value(each, host)) is not None]
    if word == "not":
        return [not operand for operand in operands]
    if word in ("or", "and"):
        return any(operands) if word == "or" else all(operands)
    if len(operands) < 2:
        return False
    first, *others = operands
    return first in others if word == "in" else all(_COMPARISONS[word](first, other) for other in others)


def _variable(path: str, host: HostState) -> Any:
    name, *keys = path.split(".")
    value = getattr(host, name)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
