"""Turning a request's bytes and query into checked values, or into a 400 that names the field."""

import gc
import math
import typing
from collections.abc import Sequence
from typing import Any, TypeVar

import pydantic_core
from pydantic import BaseModel, TypeAdapter, ValidationError

from rackwright_common.errors import Invalid, TooLarge, did_you_mean

T = TypeVar("T")

MAX_DEPTH = 25
MAX_VALUES = 500_000  # Parsed, a body of tiny values takes fifty times its size.
_MOST_PROBLEMS = 5
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."


def parse(raw: bytes) -> Any:
    value = _loaded(raw)
    check_storable(value)
    return value


def parse_report(raw: bytes) -> Any:
    """For a machine's report, which is stored as JSON whatever its text holds. Only its depth is checked."""
    level = [value := _loaded(raw)]
    for _ in range(MAX_DEPTH + 1):
        if not (containers := [each for each in level if type(each) is list or type(each) is dict]):
            return value
        level = gc.get_referents(*containers)  # What they hold, gathered in C.
    raise Invalid(_TOO_DEEP)


def _loaded(raw: bytes) -> Any:
    """The Content-Type is not consulted: old ramdisks send none."""
    if not raw or raw.isspace():
        raise Invalid("The request needs a JSON body.", code="not_json")
    if len(raw) > MAX_VALUES and sum(map(raw.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise TooLarge(f"The body has more than {MAX_VALUES} commas and brackets.")
    try:
        return pydantic_core.from_json(
            raw.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False, cache_strings="keys"
        )
    except ValueError as error:
        problem = _TOO_DEEP if "recursion" in str(error) else f"The body is not JSON: {error}."
        raise Invalid(problem, code="not_json") from None


def check_storable(value: object, *, place: tuple[str | int, ...] = ()) -> None:
    """Refuse what valid JSON can hold but a database or a reply cannot."""
    if type(value) is str:
        if "\0" in value:
            raise Invalid(f"{_dotted(place)}: text must not hold a NUL character.")
    elif type(value) is dict or type(value) is list:
        if len(place) >= MAX_DEPTH:
            raise Invalid(_TOO_DEEP)
        for key, item in value.items() if type(value) is dict else enumerate(value):
            check_storable(key, place=place)
            check_storable(item, place=(*place, key))
    elif type(value) is float and math.isinf(value):
        raise Invalid(f"{_dotted(place)}: this number is too large.")


def validate(adapter: TypeAdapter[T], value: object, *, known: Sequence[str] = ()) -> T:
    """`known` holds field names to suggest. No message repeats a value, because it may be a secret."""
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        problems = error.errors(include_url=False, include_input=False, include_context=False)
    sentences = [_sentence(problem, known) for problem in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        sentences.append(f"There are {len(problems) - _MOST_PROBLEMS} more problems.")
    raise Invalid(" ".join(sentences))


def field_names(annotation: Any, above: str = "") -> list[str]:
    """The dotted names of the fields of every model within a type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {above + (field.alias or name): field for name, field in annotation.model_fields.items()}
        return [
            found
            for name, field in fields.items()
            for found in (name, *field_names(field.annotation, f"{name}."))
        ]
    return [name for argument in typing.get_args(annotation) for name in field_names(argument, above)]


def _sentence(problem: pydantic_core.ErrorDetails, known: Sequence[str]) -> str:
    place = _dotted(problem["loc"])
    match problem["type"]:
        case "extra_forbidden":
            name = str(problem["loc"][-1])
            others = {each.rpartition(".")[2] for each in known} - {name}
            outer = sorted({each for each in known if "." not in each})
            choices = f" There are: {', '.join(outer)}." if outer and len(problem["loc"]) == 1 else ""
            return f"{place}: this field is not supported.{did_you_mean(name, sorted(others)) or choices}"
        case "missing":
            return f"{place}: this field is required."
        case "frozen_set_type":
            return f"{place}: this must be a list."
        case "model_type" | "dict_type":
            return f"{place}: this must be a JSON object."
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{place}: {message[:1].lower()}{message[1:]}{'' if message.endswith('?') else '.'}"


def _dotted(place: Sequence[str | int]) -> str:
    return ".".join(str(part)[:80].replace("\0", "\\0") for part in place if part != "[key]") or "body"
