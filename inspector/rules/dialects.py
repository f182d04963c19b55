"""Reading both dialects into the engine's form. Whatever can be wrong without data is refused here."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from inspector.rules import calls, deploys, interpolation
from inspector.rules.actions import ACTIONS
from inspector.rules.engine import Action, Condition, Context, each_item
from inspector.rules.interpolation import Missing, fill
from inspector.rules.operators import OPERATORS
from rackwright_common.errors import Invalid, did_you_mean
from rackwright_common.http import json_input
from rackwright_common.http.models import Input, ShortText, UuidText
from scheduler import vocabulary

INSPECTOR, IRONIC = "inspector", "ironic"
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_Steps = Annotated[list[dict[str, Any]], Field(max_length=500)]


class _RuleBase(Input):
    description: ShortText | None = None
    conditions: _Steps | None = None
    actions: _Steps = Field(min_length=1)


class InspectorRule(_RuleBase):
    uuid: UuidText | None = None
    scope: ShortText | None = None


class IronicSettings(_RuleBase):
    priority: Annotated[int, Field(ge=0, le=9999, strict=True)] = 0
    sensitive: Annotated[bool, Field(strict=True)] = False
    phase: Literal["main"] = "main"


class IronicRule(IronicSettings):
    uuid: UuidText | None = None


class _FieldTest(Input):
    op: str
    field: Annotated[str, Field(max_length=1024)]
    value: Any = None
    multiple: Literal["any", "all", "first"] = "any"
    invert: bool = False


class _FlatAction(Input):
    model_config = ConfigDict(extra="allow")

    action: str


class _Operation(Input):
    op: str
    args: list[Any] | dict[str, Any]
    loop: list[Any] | dict[str, Any] | str | None = None


class _Test(_Operation):
    multiple: Literal["any", "all", "first", "last"] = "any"


def of(document: Mapping[str, Any]) -> str:
    """Which dialect a rule is written in, where its route does not say."""
    actions = document.get("actions")
    return (
        INSPECTOR
        if isinstance(actions, list) and any(isinstance(a, dict) and "action" in a for a in actions)
        else IRONIC
    )


def read(dialect: str, logic: Mapping[str, Any]) -> tuple[list[Condition], list[Action]]:
    condition, action = (_field_test, _flat_action) if dialect == INSPECTOR else (_test, _operation)
    conditions, actions = [], []
    for number, each in enumerate(logic["conditions"] or ()):
        with _at(f"conditions.{number}"):
            conditions.append(condition(each))
    for number, each in enumerate(logic["actions"]):
        with _at(f"actions.{number}"):
            actions.append(action(each))
    return conditions, actions


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Invalid(f"{place}: {error.message}") from None


def _field_test(given: dict[str, Any]) -> Condition:
    from jsonpath_ng.parser import parse

    test = json_input.validate(TypeAdapter(_FieldTest), given, known=list(_FieldTest.model_fields))
    scheme, _, path = test.field.rpartition("://")
    if scheme not in ("", "data", "node"):
        raise Invalid("the field must begin with data:// or node://.")
    try:
        expression = parse(path)  # Not the extended grammar, which computes.
    except Exception:
        raise Invalid(f"the field {path[:80]} is not a JSONPath.") from None
    names = _parameters(_known(test.op, OPERATORS))
    if "value" not in given and (len(names) > 1 or test.op in _COMPARISONS):
        raise Invalid(f"{test.op} needs a value.")

    def arguments(found: Any) -> dict[str, Any]:
        return (
            {"values": [found, test.value]}
            if test.op in _COMPARISONS
            else dict(zip(names, (found, test.value), strict=False))
        )

    def cases(context: Context) -> list[dict[str, Any]]:
        try:
            found = [each.value for each in expression.find(context[scheme or "data"])]
        except (KeyError, TypeError, IndexError):  # An index into what is not a list.
            found = []
        return [arguments(each) for each in found or ([None] if test.op in ("is-empty", "is-none") else [])]

    OPERATORS[test.op](**arguments(None))
    return Condition(test.op, cases, test.multiple, test.invert)


def _flat_action(given: dict[str, Any]) -> Action:
    action = json_input.validate(TypeAdapter(_FlatAction), given)
    extra = action.model_extra or {}
    return _action(
        action.action, {"msg" if name == "message" else name: value for name, value in extra.items()}, None
    )


def _test(given: dict[str, Any]) -> Condition:
    test = json_input.validate(TypeAdapter(_Test), given, known=list(_Test.model_fields))
    op = test.op.strip().removeprefix("!").strip()
    listed = (
        op in _COMPARISONS
        and isinstance(test.args, list)
        and not (len(test.args) == 1 and isinstance(test.args[0], list))
    )
    arguments = _bound(op, _known(op, OPERATORS), [test.args] if listed else test.args)
    if op in _COMPARISONS and not (isinstance(arguments["values"], list) and len(arguments["values"]) > 1):
        raise Invalid(f"{op} needs two or more values.")
    # A regular expression has braces of its own.
    fixed = {name: value for name, value in arguments.items() if name == "regex"}
    templates = {name: value for name, value in arguments.items() if name not in fixed}
    interpolation.check([templates, test.loop])
    if "{" not in str(arguments.get("subnet")):
        OPERATORS[op](**arguments)

    def cases(context: Context) -> list[dict[str, Any]]:
        return [
            fixed | {name: _or_none(value, each) for name, value in templates.items()}
            for each in each_item(test.loop, context)
        ]

    return Condition(op, cases, test.multiple, test.op.strip().startswith("!"))


def _or_none(value: Any, context: Context) -> Any:
    if isinstance(value, list):
        return [_or_none(item, context) for item in value]
    try:
        return fill(value, context, typed=True)
    except Missing:
        return None


def _operation(given: dict[str, Any]) -> Action:
    action = json_input.validate(TypeAdapter(_Operation), given, known=list(_Operation.model_fields))
    return _action(action.op, action.args, action.loop)


def _action(op: str, given: list[Any] | dict[str, Any], loop: Any) -> Action:
    arguments = _bound(op, _known(op, ACTIONS), given)
    if op == "deploy":
        if loop is not None:
            raise Invalid("deploy takes no loop.")
        deploys.check(arguments)
        return Action(op, arguments, is_literal=True)
    interpolation.check([arguments, loop])
    if op == "api-call":
        calls.check(arguments)
    if op == "add-trait" and "{" not in (name := str(arguments["name"])):
        try:
            vocabulary.trait(name)
        except ValueError as error:
            raise Invalid(str(error)) from None
    return Action(op, arguments, loop)


def _known(op: str, table: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    if op not in table:
        raise Invalid(f"{op[:80]} is not one of {', '.join(table)}.{did_you_mean(op, table)}")
    return table[op]


def _parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return {name: each for name, each in inspect.signature(function).parameters.items() if name != "draft"}


def _bound(op: str, function: Callable[..., Any], given: list[Any] | dict[str, Any]) -> dict[str, Any]:
    parameters = _parameters(function)
    signature = inspect.Signature(list(parameters.values()))
    try:
        return dict(
            (signature.bind(*given) if isinstance(given, list) else signature.bind(**given)).arguments
        )
    except TypeError as error:
        raise Invalid(f"{op} takes {', '.join(parameters)}: {str(error)[:200]}.") from None
