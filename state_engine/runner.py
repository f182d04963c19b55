"""Takes compiled steps one by one: requisites, guards, plan, apply."""

import time
from datetime import datetime
from typing import Any

from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.steps import Step
from state_engine.errors import Refusal
from state_engine.files.forecast import Forecast
from state_engine.plugin import Context, Missing, Outcome, Plan, StateFailed
from state_engine.render.renderer import Renderer


class Run:
    def __init__(self, renderer: Renderer, *, test: bool) -> None:
        self._renderer = renderer
        self._test = test
        self._forecast = Forecast()
        self._outcomes: dict[Chunk, Outcome] = {}

    def take(self, steps: list[Step]) -> dict[str, dict[str, Any]]:
        """The results in Salt's shape, in the order of the run."""
        results = {}
        for number, step in enumerate(steps):
            start_time, started = datetime.now().astimezone(), time.perf_counter()
            outcome, marks = self._attempt(step)
            self._outcomes[step.chunk] = outcome
            results[step.chunk.key] = {
                "name": step.chunk.name,
                "changes": outcome.changes,
                "result": outcome.result,
                "comment": outcome.comment,
                "__sls__": step.chunk.declaration.sls,
                "__id__": step.chunk.declaration.id,
                "__run_num__": number,
                "start_time": start_time.time().isoformat("microseconds"),
                "duration": round((time.perf_counter() - started) * 1000, 3),
                **marks,
            }
        return results

    def _attempt(self, step: Step) -> tuple[Outcome, dict[str, bool]]:
        """The outcome, and the extra result keys that mark a skipped state."""
        if held_back := self._held_back(step):
            return held_back, {"__state_ran__": False}
        context = Context(step.chunk.declaration.env, self._renderer, self._forecast)
        try:
            if reason := step.guards.reason_to_skip(step.state, context):
                return Outcome(reason), {"skip_watch": True}
            outcome = self._carry_out(step.state.plan(context))
            if outcome.result is not False and not outcome.changes and self._any_changed(step, "watch"):
                outcome = self._carry_out(step.state.mod_watch(context) or outcome)
        except Exception as error:  # One state's fault must not lose the results of the others.
            outcome = self._failure(error)
        return outcome, {}

    def _held_back(self, step: Step) -> Outcome | None:
        needed = [edge.target for kind in ("require", "watch") for edge in step.requisites.get(kind, ())]
        failed = [chunk.declaration for chunk in needed if self._outcomes[chunk].result is False]
        if failed:
            names = dict.fromkeys(f"{declaration.sls}.{declaration.id}" for declaration in failed)
            return Outcome(f"Not run, because a requisite failed: {', '.join(names)}", result=False)
        if "onchanges" in step.requisites and not self._any_changed(step, "onchanges"):
            return Outcome("Not run, because no onchanges requisite changed")
        return None

    def _any_changed(self, step: Step, kind: str) -> bool:
        outcomes = (self._outcomes[edge.target] for edge in step.requisites.get(kind, ()))
        return any(outcome.changes and outcome.result is not False for outcome in outcomes)

    def _carry_out(self, plan: Plan | Outcome) -> Outcome:
        if isinstance(plan, Outcome):
            return plan
        if not self._test:
            return plan.apply()
        self._forecast.expect(plan.effects)
        return Outcome(plan.comment, plan.changes, result=None)

    def _failure(self, error: Exception) -> Outcome:
        if isinstance(error, Missing) and self._forecast.uncertain:
            comment = f"{error}; this state fails unless an earlier one makes it"
            return Outcome(comment, {"missing": str(error)}, result=None)
        if isinstance(error, StateFailed | Refusal | OSError):
            return Outcome(str(error), result=False)
        return Outcome(f"The state raised {type(error).__name__}: {error}", result=False)
