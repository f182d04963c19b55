"""Runs the functions of a tree's `_states`, which do not plan but read `__opts__['test']`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import field, make_dataclass
from functools import partial
from types import ModuleType
from typing import Any, ClassVar

from state_engine.arguments import build_for_call, parameters
from state_engine.custom import explain_python, public_functions
from state_engine.nested import as_list
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.registry import find_state

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def state_classes(name: str, module: ModuleType) -> dict[str, type[State]]:
    if hasattr(module, "STATES"):
        return dict(module.STATES)
    functions = public_functions(module)
    return {each: _state_class(module, each, functions) for each in functions if not each.startswith("mod_")}


def _state_class(module: ModuleType, name: str, functions: dict[str, Callable[..., Any]]) -> type[State]:
    # With an underscore, an argument such as `plan` cannot hide a method.
    fields = [
        (f"{key}_", Any, field() if each.default is each.empty else field(default=None))
        for key, each in inspect.signature(functions[name]).parameters.items()
        if each.kind in _NAMED and key != "name"
    ]
    namespace = {"module": module, "functions": functions, "function": name}
    return make_dataclass(name, fields, bases=(_Function,), namespace=namespace, kw_only=True, eq=False)


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    accepted = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in accepted.values()):
        return function(**arguments)
    return function(**{key: value for key, value in arguments.items() if key in accepted})


class _Function(State):
    module: ClassVar[ModuleType]
    functions: ClassVar[dict[str, Callable[..., Any]]]
    function: ClassVar[str]

    @classmethod
    def takes_extra(cls, arguments: Mapping[str, object]) -> bool:
        return inspect.getfullargspec(cls.functions[cls.function]).varkw is not None

    def can_watch(self) -> bool:
        return "mod_watch" in self.functions

    def plan(self, context: Context) -> Plan:
        return Plan("", {}, partial(self._run, context, self.function, test=False))

    def mod_watch(self, context: Context) -> Plan | Outcome:
        if not self.can_watch():
            return super().mod_watch(context)
        return Plan("", {}, partial(self._run, context, "mod_watch", test=False))

    def predict(self, context: Context, *, watch: bool) -> Plan | Outcome:
        if watch and not self.can_watch():
            return super().mod_watch(context)
        outcome = self._run(context, "mod_watch" if watch else self.function, test=True)
        return Plan(outcome.comment, outcome.changes, lambda: outcome) if outcome.result is None else outcome

    def _run(self, context: Context, function: str, *, test: bool) -> Outcome:
        low, opts = context.low(), context.minion.opts
        own = {key: low[key] for key in parameters(type(self)) if key in low}
        arguments = {**self.extra, **own, "name": self.name}
        if function == "mod_watch":
            arguments["sfun"] = self.function
        vars(self.module).update(__env__=context.env, __low__=low, __states__=_States(context, test))
        before, opts["test"] = opts["test"], test
        try:
            returned = _call(self.functions[function], arguments)
        except (Exception, SystemExit) as error:  # It is the user's code.
            raise StateFailed(explain_python(self.module.__tree_file__, error)) from None
        finally:
            opts["test"] = before
        if not (isinstance(returned, dict) and "result" in returned):
            raise StateFailed(f"{self.module.__tree_file__}: {function} must return a mapping with 'result'")
        changes, result = returned.get("changes") or {}, returned["result"]
        return Outcome(
            "\n".join(map(str, as_list(returned.get("comment", "")))),
            changes if isinstance(changes, dict) else {"ret": changes},
            None if result is None else bool(result),
        )


class _States(Mapping[str, Callable[..., dict[str, Any]]]):
    """`__states__`, with which one state calls another."""

    def __init__(self, context: Context, test: bool) -> None:
        self._context = context
        self._test = test

    def __getitem__(self, key: str) -> Callable[..., dict[str, Any]]:
        module, _, function = key.partition(".")
        try:
            return partial(self._run, find_state(self._context.minion, module, function), key)
        except ValueError as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def _run(self, state_class: type[State], key: str, /, name: str, **given: Any) -> dict[str, Any]:
        given = {"name": name, **given}
        state = build_for_call(state_class, given, f"__states__[{key!r}]")
        known = parameters(state_class)
        state.extra = {key: value for key, value in given.items() if key not in known}
        context = self._context._replace(low=lambda: given)
        try:
            plan = state.predict(context, watch=False) if self._test else state.plan(context)
            if isinstance(plan, Plan):
                plan = Outcome(plan.comment, plan.changes, None) if self._test else plan.apply()
        except StateFailed as error:
            plan = Outcome(str(error), result=False)
        return {"name": name, "result": plan.result, "comment": plan.comment, "changes": dict(plan.changes)}
