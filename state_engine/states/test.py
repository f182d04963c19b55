"""States that touch nothing and end as their name says, for trying out trees and requisites."""

from dataclasses import dataclass
from typing import ClassVar

from state_engine.plugin import Context, Outcome, Plan, State


def _pretend_change(comment: str, *, result: bool) -> Plan:
    changes = {"testing": {"old": "before", "new": "after"}}
    return Plan("Would pretend to change", changes, lambda: Outcome(comment, changes, result), effects={})


@dataclass(kw_only=True)
class Succeed(State):
    succeeds: ClassVar[bool] = True
    changes: ClassVar[bool] = False
    comment: str | None = None

    def plan(self, context: Context) -> Plan | Outcome:
        comment = self.comment or ("Succeeded as asked" if self.succeeds else "Failed as asked")
        if self.changes:
            return _pretend_change(comment, result=self.succeeds)
        return Outcome(comment, result=self.succeeds)

    def mod_watch(self, context: Context) -> Plan:
        return _pretend_change("A watched state changed", result=True)


class SucceedWithChanges(Succeed):
    changes = True


class Fail(Succeed):
    succeeds = False


class FailWithChanges(Fail):
    changes = True


@dataclass(kw_only=True)
class ShowNotification(Succeed):
    text: str

    def plan(self, context: Context) -> Outcome:
        return Outcome(self.text)


STATES = {
    "nop": Succeed,
    "succeed_without_changes": Succeed,
    "succeed_with_changes": SucceedWithChanges,
    "fail_without_changes": Fail,
    "fail_with_changes": FailWithChanges,
    "show_notification": ShowNotification,
}
