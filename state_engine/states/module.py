"""module.run and module.wait, which call execution functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Any

from state_engine.errors import describe
from state_engine.nested import as_call, as_list
from state_engine.plugin import Context, Outcome, Plan, State
from state_engine.report import Results

if TYPE_CHECKING:
    from state_engine.minion import Minion

# The function, the key for what it returns, and its arguments.
_Call = tuple[str, str, list[Any], dict[str, Any]]


def _reports_failure(returned: Any) -> bool:
    if isinstance(returned, Results):
        return returned.failed
    if isinstance(returned, dict):
        return bool(returned.get("retcode")) or returned.get("result") is False
    return returned is False


@dataclass(kw_only=True, eq=False, repr=False)
class Run(State):
    """Takes both `- name: mod.fun` with the arguments beside it, and `- mod.fun:` with a list of them."""

    unsupported = ("returner",)

    @classmethod
    def takes_extra(cls, arguments: Mapping[str, object]) -> bool:
        return True

    def _calls(self, minion: "Minion", low: Mapping[str, Any]) -> list[_Call]:
        calls: list[_Call] = [
            (key.partition(":")[0], key, *as_call([] if given is None else as_list(given)))
            for key, given in self.extra.items()
            if "." in key
        ]
        if calls or self.name not in minion.functions:
            return calls or [(self.name, "ret", [], {})]
        # An argument such as `cwd` or `runas` belongs to the state's guards, and to a function that names it.
        named = signature(minion.functions[self.name]).parameters.keys() - {"name", "fun", "state"}
        keywords = {key: low[key] for key in named & low.keys()}
        keywords |= {key.removeprefix("m_"): value for key, value in self.extra.items()}
        more = keywords.pop("kwargs", None) or {}
        return [(self.name, "ret", as_list(keywords.pop("args", [])), keywords | more)]

    def verify(self, minion: "Minion") -> None:
        for function, *_ in self._calls(minion, {}):
            minion.functions.verify(function)

    def plan(self, context: Context) -> Plan | Outcome:
        return self.mod_watch(context)

    def mod_watch(self, context: Context) -> Plan | Outcome:
        calls = self._calls(context.minion, context.low())
        names = ", ".join(call[0] for call in calls)
        return Plan(f"Would call {names}", {"call": names}, lambda: self._call(context.minion, calls, names))

    def answers_watch(self, outcome: Outcome) -> bool:
        return True

    def _call(self, minion: "Minion", calls: list[_Call], names: str) -> Outcome:
        changes = {}
        for function, key, arguments, keywords in calls:
            minion.context["retcode"] = 0
            try:
                changes[key] = minion.functions[function](*arguments, **keywords)
            except Exception as error:  # What the earlier calls did must still be reported.
                return Outcome(f"{function} failed: {describe(error)}", changes, result=False)
            if minion.context["retcode"] or _reports_failure(changes[key]):
                return Outcome(f"{function} reported a failure", changes, result=False)
        return Outcome(f"Called {names}", changes)


class Wait(Run):
    def plan(self, context: Context) -> Outcome:
        return Outcome("No watched state changed")

    def answers_watch(self, outcome: Outcome) -> bool:
        return False


STATES = {"run": Run, "wait": Wait, "watch": Wait}
