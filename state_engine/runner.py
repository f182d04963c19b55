"""Takes a compiled program turn by turn: requisites, guards, plan, apply, and at last the listeners."""

import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from state_engine.compiler.lowdata import Chunk
from state_engine.compiler.steps import Program, Step
from state_engine.conditions import Conditions
from state_engine.errors import describe
from state_engine.files.forecast import Forecast
from state_engine.masking import MASK
from state_engine.plugin import Context, Missing, Outcome, Plan
from state_engine.report import Interrupted, Results

if TYPE_CHECKING:
    from state_engine.minion import Minion

_Marked = tuple[Outcome, dict[str, bool]]
_CUT_SHORT: _Marked = Outcome("The run was interrupted in this state; no later one ran", result=False), {}


class Run:
    def __init__(self, minion: "Minion", program: Program) -> None:
        self._minion = minion
        self._program = program
        self._test: bool = minion.opts["test"]
        self._forecast = Forecast()
        self._conditions = Conditions()
        self._results = Results()

    def take(self) -> Results:
        """The results in Salt's shape, in the order of the run."""
        try:
            self._take_turns()
            self._call_listeners()
        except KeyboardInterrupt:
            raise Interrupted(self._results) from None
        return self._results

    def _take_turns(self) -> None:
        for chunk, dry in self._program.turns:
            if dry:
                self._conditions.looks[chunk] = self._attempt(chunk, look=True)[0]
                continue
            own, act = chunk.declaration, partial(self._with_retries, chunk)
            outcome = self._conditions.outcomes[chunk] = self._recorded(chunk, own.id, own.function, act)
            if self._fails_hard(chunk, outcome):
                break

    def _call_listeners(self) -> None:
        chosen = {chunk for chunk, _ in self._program.turns}
        for chunk in dict.fromkeys(each for each in self._listeners() if each in chosen):
            act = partial(self._guarded, chunk, self._context(chunk, ()), look=False, listener=True)
            outcome = self._recorded(chunk, f"listener_{chunk.declaration.id}", "mod_watch", act)
            if self._fails_hard(chunk, outcome):
                break

    def _recorded(self, chunk: Chunk, state_id: str, function: str, act: Callable[[], _Marked]) -> Outcome:
        started = time.time()
        outcome, marks = _CUT_SHORT
        try:
            outcome, marks = act()
        finally:
            self._record(chunk, state_id, function, outcome, marks, started)
        return outcome

    def _fails_hard(self, chunk: Chunk, outcome: Outcome) -> bool:
        if outcome.result is not False or self._test:
            return False
        own = self._program.steps[chunk].controls.failhard
        return bool(self._minion.opts["failhard"] if own is None else own)

    def _listeners(self) -> Iterator[Chunk]:
        outcomes = self._conditions.outcomes
        changed = {chunk for chunk, outcome in outcomes.items() if outcome.changes}
        for chunk, requisites in self._program.graph.items() if changed else ():
            if any(not changed.isdisjoint(edge.group.chunks) for edge in requisites.get("listen", ())):
                yield chunk
            for edge in requisites.get("listen_in", ()) if chunk in changed else ():
                yield from edge.group.chunks

    def _record(
        self,
        chunk: Chunk,
        state_id: str,
        function: str,
        outcome: Outcome,
        marks: dict[str, bool],
        started: float,
    ) -> None:
        name = chunk.name
        if self._program.steps[chunk].controls.no_log:
            outcome = Outcome(MASK, {"hidden": MASK} if outcome.changes else {}, outcome.result)
            name = f"{MASK}{chunk.position_in_names or ''}" if name != chunk.declaration.id else name
        self._results[f"{chunk.declaration.module}_|-{state_id}_|-{name}_|-{function}"] = {
            "name": name,
            "changes": dict(outcome.changes),
            "result": outcome.result,
            "comment": outcome.comment,
            "__sls__": chunk.declaration.sls,
            "__id__": state_id,
            "__run_num__": len(self._results),
            "start_time": datetime.fromtimestamp(started).time().isoformat("microseconds"),  # noqa: DTZ006
            "duration": round(max(time.time() - started, 0) * 1000, 3),
            **marks,
        }

    def _with_retries(self, chunk: Chunk) -> _Marked:
        retry = self._program.steps[chunk].controls.retry
        outcome, marks = self._attempt(chunk, look=False)
        if retry is None or self._test or marks:
            return outcome, marks
        from random import uniform

        earlier: list[str] = []
        changes: dict[str, Any] = {}
        while outcome.result != retry.until and len(earlier) + 1 < retry.attempts and not marks:
            earlier.append(f"Attempt {len(earlier) + 1}: {outcome.comment}")
            changes |= outcome.changes
            time.sleep(retry.interval + uniform(0, retry.splay))
            self._minion.forget()
            outcome, marks = self._attempt(chunk, look=False)
        changes |= outcome.changes
        return Outcome("\n".join([*earlier, outcome.comment]), changes, outcome.result), marks

    def _attempt(self, chunk: Chunk, *, look: bool) -> _Marked:
        """The outcome, and the extra result keys that mark a skipped state."""
        held_back, watched, counts_as_run = self._conditions.verdict(self._program.graph[chunk], dry=look)
        if held_back:
            if not (look or counts_as_run):
                self._conditions.skipped.add(chunk)
            return held_back, {"__state_ran__": False}
        return self._guarded(chunk, self._context(chunk, watched), look=look, listener=False)

    def _context(self, chunk: Chunk, watched: tuple[str, ...]) -> Context:
        controls = self._program.steps[chunk].controls
        env, shell = controls.saltenv or chunk.declaration.env, controls.shell_from(self._minion.shell)
        paths = partial(self._required_paths, chunk)
        return Context(self._minion, env, self._forecast, shell, chunk.as_lowdata, watched, paths)

    def _required_paths(self, chunk: Chunk) -> list[str]:
        required = (
            each for edge in self._program.graph[chunk].get("require", ()) for each in edge.group.chunks
        )
        return [
            self._program.steps[each].state.name for each in required if each.declaration.module == "file"
        ]

    def _guarded(self, chunk: Chunk, context: Context, *, look: bool, listener: bool) -> _Marked:
        step = self._program.steps[chunk]
        umask = None if step.controls.umask is None else os.umask(step.controls.umask)
        try:
            if reason := step.controls.reason_to_skip(context):
                return Outcome(reason), {"skip_watch": True}
            outcome = self._carry_out(step, context, look=look, watch=listener)
            if context.watched and outcome.result is not False and not step.state.answers_watch(outcome):
                outcome = _followed_by(outcome, self._carry_out(step, context, look=look, watch=True))
        except (Exception, SystemExit) as error:  # One state's fault must not lose the results of the others.
            outcome = self._failure(error)
        finally:
            if umask is not None:
                os.umask(umask)
        return outcome, {}

    def _carry_out(self, step: Step, context: Context, *, look: bool, watch: bool) -> Outcome:
        state, controls = step.state, step.controls
        if look or self._test:
            plan = state.predict(context, watch=watch)
        else:
            plan = state.mod_watch(context) if watch else state.plan(context)
        if not isinstance(plan, Plan):
            return plan if look or self._forecast.changed else controls.checked(plan, context)
        if look or self._test:
            if not look:
                self._forecast.expect(plan.effects)
            return Outcome(plan.comment, plan.changes, result=None)
        try:
            outcome = plan.apply()
        finally:
            self._minion.forget_files()
            if plan.effects is None or plan.effects.uncertain or plan.effects.facts:
                self._minion.forget()
        if controls.reload_grains or controls.reload_pillar or controls.reload_modules:
            self._minion.reload(*["grains"] * controls.reload_grains, *["pillar"] * controls.reload_pillar)
        return controls.checked(outcome, context)

    def _failure(self, error: BaseException) -> Outcome:
        if isinstance(error, Missing) and self._forecast.uncertain:
            comment = f"{error}; this state fails unless an earlier one makes it"
            return Outcome(comment, {"missing": str(error)}, result=None)
        return Outcome(describe(error), result=False)


def _followed_by(first: Outcome, reaction: Outcome) -> Outcome:
    if not first.changes:
        return reaction
    result = None if first.result is None and reaction.result else reaction.result
    return Outcome(f"{first.comment}\n{reaction.comment}", {**first.changes, **reaction.changes}, result)
