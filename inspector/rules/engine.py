"""Rules in their common form, and running them on a draft."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from inspector.draft import Draft
from inspector.findings import InspectionFailed
from inspector.rules.actions import ACTIONS
from inspector.rules.interpolation import Missing, fill
from inspector.rules.operators import OPERATORS
from rackwright_common.errors import Invalid

Context = Mapping[str, Any]
_MOST_ITEMS = 8192


@dataclass(frozen=True)
class Condition:
    op: str
    cases: Callable[[Context], list[dict[str, Any]]]  # The operator's arguments, once for each value tested.
    multiple: str = "any"
    invert: bool = False

    def holds(self, context: Context) -> bool:
        results = [OPERATORS[self.op](**arguments) != self.invert for arguments in self.cases(context)]
        picked = {"first": results[:1], "last": results[-1:]}.get(self.multiple, results)
        return bool(picked) and (all if self.multiple == "all" else any)(picked)


@dataclass(frozen=True)
class Action:
    op: str
    arguments: Mapping[str, Any]
    loop: Any = None
    is_literal: bool = False

    def perform(self, draft: Draft) -> None:
        if self.is_literal:
            ACTIONS[self.op](draft, **self.arguments)
            return
        for context in each_item(self.loop, draft.context()):
            try:
                arguments = {
                    name: self._filled(name, value, context) for name, value in self.arguments.items()
                }
            except Missing as missing:
                draft.warnings.append(f"A rule's {self.op} was skipped, because {missing} is missing.")
                continue
            ACTIONS[self.op](draft, **arguments)

    def _filled(self, name: str, value: Any, context: Context) -> Any:
        try:
            # An item's own value keeps its type, as if the rule had spelled the action out.
            typed = isinstance(value, str) and value.startswith("{item")
            return fill(
                value,
                context,
                typed=typed,
                escape=(lambda text: quote(text, safe="")) if name == "url" else str,
            )
        except Missing:
            if name != "msg":
                raise
            return value  # The inspection must fail all the same.


@dataclass(frozen=True)
class Rule:
    uuid: str
    description: str | None
    priority: int
    scope: str | None
    sensitive: bool
    conditions: Sequence[Condition]
    actions: Sequence[Action]

    def __str__(self) -> str:
        return f"{self.uuid} ({self.description})" if self.description else self.uuid


@dataclass(frozen=True)
class Verdict:
    """What became of one rule."""

    matched: bool
    why_not: str | None = None
    failure: str | None = None


def each_item(loop: Any, context: Context) -> list[Context]:
    if loop is None:
        return [context]
    if isinstance(loop, str):
        try:
            items = fill(loop, context, typed=True)
        except Missing:
            items = []
        return [
            {**context, "item": item} for item in (items[:_MOST_ITEMS] if isinstance(items, list) else [])
        ]
    return [
        {**context, "item": _filled_item(item, context)}
        for item in (loop if isinstance(loop, list) else [loop])
    ]


def _filled_item(item: Any, context: Context) -> Any:
    """Only the rule's own text is filled in, and only once, so a machine cannot smuggle a field in."""
    if isinstance(item, dict):
        return {
            key: filled
            for key, value in item.items()
            if (filled := _filled_item(value, context)) is not None or value is None
        }
    try:
        return fill(item, context)
    except Missing:
        return None


def apply(rule: Rule, draft: Draft) -> Verdict:
    if rule.scope and rule.scope != draft.node["properties"].get("inspection_scope"):
        return Verdict(False, f"the node's inspection_scope is not {rule.scope}")
    doing = "its conditions"
    try:
        context = draft.context()
        for number, condition in enumerate(rule.conditions, 1):
            if not condition.holds(context):
                seen = (
                    ""
                    if rule.sensitive
                    else f" for {condition.cases(context)[:3] or 'a missing field'}"[:300]
                )
                return Verdict(
                    False, f"condition {number} ({'!' * condition.invert}{condition.op}) is false{seen}"
                )
        for number, action in enumerate(rule.actions, 1):
            doing = f"action {number} ({action.op})"
            action.perform(draft)
            _check_shape(draft)
    except InspectionFailed as failure:
        return Verdict(True, failure=f"{failure} (rule {rule})")
    except Invalid as error:
        return Verdict(
            True,
            failure=f"The rule {rule} failed in {doing}{'.' if rule.sensitive else f': {error.message}'}",
        )
    return Verdict(True)


def apply_all(rules: Iterable[Rule], draft: Draft) -> str | None:
    """Returns why the inspection fails, if it does."""
    return next(filter(None, (apply(rule, draft).failure for rule in rules)), None)


def _check_shape(draft: Draft) -> None:
    """The next action relies on these."""
    traits = draft.node.setdefault("traits", [])
    if not isinstance(draft.node.setdefault("properties", {}), dict):
        raise Invalid("properties must stay an object.")
    if not isinstance(traits, list) or not all(isinstance(trait, str) for trait in traits):
        raise Invalid("traits must stay a list of names.")
