"""States that touch nothing and end as their name says, for trying out trees and requisites."""

from dataclasses import dataclass
from typing import Any, ClassVar

from state_engine.arguments import Texts
from state_engine.files.forecast import Forecast
from state_engine.nested import look_up
from state_engine.plugin import Context, Outcome, Plan, State

_PRETENDED = {"testing": {"old": "Unchanged", "new": "Something pretended to change"}}
_ABSENT = object()


def _pretend(outcome: Outcome) -> Plan | Outcome:
    if not outcome.changes:
        return outcome
    return Plan("Would pretend to change", outcome.changes, lambda: outcome, Forecast())


@dataclass(kw_only=True, eq=False, repr=False)
class Configurable(State):
    ignored = ("warnings",)

    changes: bool = True
    result: bool = True
    comment: str | None = None

    def plan(self, context: Context) -> Plan | Outcome:
        comment = self.comment or ("Succeeded as asked" if self.result else "Failed as asked")
        return _pretend(Outcome(comment, _PRETENDED if self.changes else {}, self.result))

    def mod_watch(self, context: Context) -> Plan | Outcome:
        return _pretend(
            Outcome("A watched state changed", {"Requisites with changes": list(context.watched)})
        )


def _fixed(*, changes: bool, result: bool) -> type[State]:
    class Fixed(Configurable):
        def plan(self, context: Context) -> Plan | Outcome:
            self.changes, self.result = changes, result
            return super().plan(context)

    return Fixed


@dataclass(kw_only=True, eq=False, repr=False)
class ShowNotification(Configurable):
    text: str

    def plan(self, context: Context) -> Outcome:
        return Outcome(self.text)


@dataclass(kw_only=True, eq=False, repr=False)
class CheckPillar(State):
    ignored = ("verbose",)
    kinds: ClassVar[dict[str, Any]] = {
        "present": object,
        "boolean": bool,
        "integer": int,
        "string": str,
        "listing": list,
        "dictionary": dict,
    }

    present: Texts = ()
    boolean: Texts = ()
    integer: Texts = ()
    string: Texts = ()
    listing: Texts = ()
    dictionary: Texts = ()

    def plan(self, context: Context) -> Outcome:
        faults = []
        for argument, kind in self.kinds.items():
            for key in getattr(self, argument):
                value = look_up(context.minion.pillar, key, _ABSENT)
                if value is _ABSENT:
                    faults.append(f"The pillar value {key!r} does not exist")
                elif not isinstance(value, kind):
                    faults.append(f"The pillar value {key!r} is no {argument}")
        return Outcome("\n".join(faults) or "The pillar has all that is asked for", result=not faults)


STATES = {
    "nop": _fixed(changes=False, result=True),
    "succeed_without_changes": _fixed(changes=False, result=True),
    "succeed_with_changes": _fixed(changes=True, result=True),
    "fail_without_changes": _fixed(changes=False, result=False),
    "fail_with_changes": _fixed(changes=True, result=False),
    "configurable_test_state": Configurable,
    "show_notification": ShowNotification,
    "check_pillar": CheckPillar,
}
