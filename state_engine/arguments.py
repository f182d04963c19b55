"""Checks and converts SLS arguments by the annotations of a dataclass."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from state_engine.compiler.declarations import Argument
from state_engine.source import Place

_T = TypeVar("_T")
_DESCRIPTIONS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}


class Parameter(NamedTuple):
    convert: Callable[[Any], Any]
    required: bool


@cache
def parameters(dataclass: type) -> dict[str, Parameter]:
    hints = get_type_hints(dataclass, include_extras=True)
    return {
        field.name: Parameter(
            _converter(hints[field.name]), field.default is MISSING and field.default_factory is MISSING
        )
        for field in fields(dataclass)
        if field.init
    }


def build(dataclass: type[_T], arguments: Mapping[str, Argument], at: Place) -> _T:
    """Makes an instance from those of `arguments` that are its fields. An empty value means the default."""
    values = {}
    for key, parameter in parameters(cast(type, dataclass)).items():
        argument = arguments.get(key)
        if argument is not None and argument.value is not None:
            try:
                values[key] = parameter.convert(argument.value)
            except ValueError as error:
                raise argument.place.refusal(f"{key!r} cannot be {argument.value!r:.80}: {error}") from None
        elif parameter.required:
            raise at.refusal(f"The argument {key!r} is missing.")
    try:
        return dataclass(**values)
    except ValueError as error:
        raise at.refusal(str(error)) from None


def _converter(hint: Any) -> Callable[[Any], Any]:
    union = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    options = [option for option in union if option is not NoneType]
    if get_origin(options[0]) is Annotated:
        convert: Callable[[Any], Any] = get_args(options[0])[1]
        return convert
    return partial(_check_type, [get_origin(option) or option for option in options])


def _check_type(kinds: list[type], value: Any) -> Any:
    if Any in kinds or type(value) in kinds or (type(value) is int and float in kinds):
        return value
    raise ValueError(f"it must be {' or '.join(_DESCRIPTIONS.get(kind, kind.__name__) for kind in kinds)}.")
