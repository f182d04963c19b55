"""The operators in extra specs' values, such as ">= 4" and "<or> a <or> b"."""

import operator
from collections.abc import Callable, Mapping

from rackwright_common.errors import Invalid

CAPABILITIES, AGGREGATES = "capabilities", "aggregate_instance_extra_specs"
_NUMERIC = {"=": operator.ge, "==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_TEXTUAL: dict[str, Callable[[str, str], bool]] = {
    "s==": operator.eq,
    "s!=": operator.ne,
    "s<": operator.lt,
    "s<=": operator.le,
    "s>": operator.gt,
    "s>=": operator.ge,
    "<in>": operator.contains,
}
_OPERATORS = (*_NUMERIC, *_TEXTUAL, "<all-in>", "<or>")


def matches(value: str, requirement: str) -> bool:
    """A value that is not a number fails a numeric test."""
    word, *operands = requirement.split() or [""]
    if word not in _OPERATORS:
        return value == requirement
    if not operands:
        return False
    if word == "<or>":
        return value in operands[::2]
    if word == "<all-in>":
        return all(operand in value for operand in operands)
    if word in _TEXTUAL:
        return _TEXTUAL[word](value, operands[0])
    try:
        return bool(_NUMERIC[word](float(value), float(operands[0])))
    except ValueError:
        return False


def validate(specs: Mapping[str, str]) -> None:
    """Of the keys that filters match: refuse a requirement that cannot mean what its writer meant."""
    for key, requirement in specs.items():
        scope, colon, _ = key.partition(":")
        if (not colon or scope in (CAPABILITIES, AGGREGATES)) and (
            problem := _problem(requirement, bool(colon))
        ):
            raise Invalid(f"extra_specs.{key[:80]}: {problem}, in {requirement!r}.")


def _problem(requirement: str, scoped: bool) -> str | None:
    word, *operands = requirement.split() or [""]
    if word not in _OPERATORS:
        if scoped and word.startswith(("<", ">", "=", "!=", "s<", "s>", "s=", "s!")):
            return f"{word[:20]} is not an operator. Put a space after one of {' '.join(_OPERATORS)}"
        return None
    if not operands:
        return f"{word} needs a value after it"
    if word == "<or>":
        return (
            None
            if set(operands[1::2]) <= {word} and len(operands) % 2
            else "each choice is one word after <or>"
        )
    if word != "<all-in>" and len(operands) > 1:
        return f"{word} takes one word"
    return (
        f"{word} needs a number"
        if word in _NUMERIC and not matches(operands[0], f"== {operands[0]}")
        else None
    )
