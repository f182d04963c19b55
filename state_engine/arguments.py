"""Checks and converts SLS arguments by the annotations of a dataclass."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from functools import cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

from state_engine.compiler.declarations import Argument
from state_engine.errors import TYPE_NAMES
from state_engine.nested import as_list
from state_engine.source import Place, Source

_T = TypeVar("_T")


class Parameter(NamedTuple):
    field: str
    convert: Callable[[Any], Any]
    required: bool


@cache
def parameters(dataclass: type) -> dict[str, Parameter]:
    """By their names in SLS. The field for a Python keyword such as `global` ends in an underscore."""
    hints = {field.name: field.type for field in fields(dataclass)}
    if any(isinstance(hint, str) for hint in hints.values()):
        hints = get_type_hints(dataclass, include_extras=True)
    return {
        field.name.removesuffix("_"): Parameter(
            field.name,
            _converter(hints[field.name]),
            field.default is MISSING and field.default_factory is MISSING,
        )
        for field in fields(dataclass)
        if field.init
    }


def build(dataclass: type[_T], arguments: Mapping[str, Argument], at: Place) -> _T:
    """Makes an instance from those of `arguments` that are its fields. An empty value means the default."""
    known = parameters(dataclass)  # type: ignore[arg-type]
    values = {}
    for key, (value, place, _) in arguments.items():
        if value is None or key not in known:
            continue
        try:
            if type(value) is str and value.startswith("__slot__:"):
                raise ValueError("slots are not supported.")
            values[known[key].field] = known[key].convert(value)
        except ValueError as error:
            if value != "":
                # Cut short, a secret would not be recognised and masked.
                shown = f"be {value!r}" if len(repr(value)) <= 80 else "have this value"
                raise place.refusal(f"{key!r} cannot {shown}: {error}") from None
    try:
        return dataclass(**values)
    except ValueError as error:
        raise at.refusal(str(error)) from None
    except TypeError:
        for key, parameter in known.items():
            if parameter.required and parameter.field not in values:
                raise at.refusal(f"The argument {key!r} is missing.") from None
        raise


def build_for_call(dataclass: type[_T], keywords: Mapping[str, Any], caller: str) -> _T:
    """For arguments that come from no file. Errors name `caller` in its place."""
    at = Place(Source(caller, ""), 1)
    return build(dataclass, {key: Argument(value, at) for key, value in keywords.items()}, at)


def _converter(hint: Any) -> Callable[[Any], Any]:
    union = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    options = [option for option in union if option is not NoneType]
    if get_origin(options[0]) is Annotated:
        convert: Callable[[Any], Any] = get_args(options[0])[1]
        return convert
    if get_origin(options[0]) is Literal:
        return partial(_one_of, get_args(options[0]))
    return partial(_of_type, tuple(get_origin(option) or option for option in options))


def _one_of(allowed: tuple[Any, ...], value: Any) -> Any:
    if value not in allowed:
        raise ValueError(f"it must be one of {', '.join(map(str, allowed))}.")
    return value


def _of_type(kinds: tuple[type, ...], value: Any) -> Any:
    """Lets through what templates commonly write for a type, as long as the meaning is plain."""
    kind = type(value)
    if kind in kinds or Any in kinds or (kind is int and float in kinds):
        return value
    if bool in kinds and str(value).lower() in ("true", "yes", "1", "false", "no", "0"):
        return str(value).lower() in ("true", "yes", "1")
    if int in kinds and kind is str and value.removeprefix("-").isdecimal():
        return int(value)
    if str in kinds and kind in (int, float):
        return str(value)
    raise ValueError(f"it must be {' or '.join(TYPE_NAMES.get(kind, kind.__name__) for kind in kinds)}.")


def _texts(value: Any) -> tuple[str, ...]:
    if not all(type(item) in (str, int, float) for item in as_list(value)):
        raise ValueError("it must be text or a list of texts. Quote a line that holds ': '.")
    return tuple(map(str, as_list(value)))


def line(value: Any) -> str:
    text: str = _of_type((str,), value)
    if "\n" in text.rstrip("\n") or "\r" in text or "\0" in text:
        raise ValueError("it must be one line.")
    return text.rstrip("\n")


def word(value: Any) -> str:
    text: str = _of_type((str,), value)
    if text.split() != [text] or text.startswith("-") or "\0" in text:
        raise ValueError("it must be one word that does not start with a dash.")
    return text


def _words(value: Any) -> tuple[str, ...]:
    return tuple(word(each) for text in _texts(value) for each in text.replace(",", " ").split())


def _seconds(value: Any) -> float:
    seconds = float(_of_type((float, int), value))
    if not seconds >= 0:
        raise ValueError("it must be a number of seconds.")
    return seconds


Texts = Annotated[tuple[str, ...], _texts]
# These keep a value from becoming a second line of a file, or an option of a command.
Line = Annotated[str, line]
Word = Annotated[str, word]
Words = Annotated[tuple[str, ...], _words]
Seconds = Annotated[float, _seconds]
