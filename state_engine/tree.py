"""A state tree as one machine sees it: the whole path from top file to results."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from state_engine.compiler.highdata import Highdata, render_highdata
from state_engine.compiler.lowdata import compile_lowdata
from state_engine.compiler.sls_files import Wanted
from state_engine.compiler.steps import Program, bind_all, schedule
from state_engine.compiler.top import state_top
from state_engine.errors import Problems, Refusal, nearest, shortened
from state_engine.lock import run_lock
from state_engine.report import NO_TOP_MATCH, Results
from state_engine.runner import Run

if TYPE_CHECKING:
    from state_engine.minion import Minion


@contextmanager
def _without_collection() -> Iterator[None]:
    """Compiling makes much and frees little, so looking for garbage meanwhile is a third of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Tree:
    """The named SLS files, or with None those that the top file gives this machine."""

    def __init__(self, minion: "Minion", names: list[str] | None) -> None:
        self._minion = minion
        self._names = names
        self.problems = Problems()

    def wanted(self) -> list[Wanted]:
        self._minion.pillar  # noqa: B018 - A broken pillar stops the run even if no template reads it.
        if self._names is None:
            return state_top(self._minion.renderer)
        return [Wanted(self._minion.env, name) for name in self._names]

    def highdata(self) -> Highdata:
        return render_highdata(self._minion.renderer, self.wanted(), self.problems)

    def lowdata(self, high: Highdata) -> list[dict[str, Any]]:
        self.problems.refuse_if_any()
        chunks = compile_lowdata(high, self.problems, as_salt_shows=True)
        self.problems.refuse_if_any()
        return [chunk.as_lowdata() for chunk in chunks]

    def program(self, high: Highdata, only_id: str | None = None) -> Program:
        """Leaves what is wrong in `problems`. With a file unread, what refers to its states is not judged."""
        complete = not self.problems.errors
        chunks = compile_lowdata(high, self.problems if complete else Problems())
        complete = complete and len({chunk.declaration.id for chunk in chunks}) >= _expected(high)
        if only_id is not None and complete and not any(each.declaration.id == only_id for each in chunks):
            raise Refusal(f"There is no ID {only_id!r} in these SLS files.{nearest(only_id, high.states)}")
        steps = bind_all(self._minion, chunks, self.problems)
        return schedule(steps, high.sls_names, self.problems if complete else Problems(), only_id)

    def apply(self, source: Callable[[], Highdata], *, wait: bool, only_id: str | None = None) -> Results:
        minion = self._minion
        with nullcontext() if minion.holds_lock else run_lock(minion.config.lock_file, wait=wait):
            minion.holds_lock = True
            with _without_collection():
                high = source()
                if not (high.sls_names or self.problems.errors):
                    return self._no_match()
                program = self.program(high, only_id)
                del high
            self.problems.refuse_if_any()
            for warning in shortened(self.problems.warnings, "warnings"):
                self._minion.log.warning("%s", warning)
            try:
                return Run(self._minion, program).take()
            finally:
                self._minion.tidy_up()

    def _no_match(self) -> Results:
        result = {
            "name": "No States",
            "changes": {},
            "result": False,
            "comment": f"No top.sls in the file roots gives {self._minion.config.id!r} any SLS"
            + (f" of the environment {env}" if (env := self._minion.opts["saltenv"]) else ""),
            "__run_num__": 0,
        }
        return Results({NO_TOP_MATCH: result})


def _expected(high: Highdata) -> int:
    if not (high.excluded_ids or high.excluded_sls):
        return len(high.states)
    return len({each.id for each in high.declarations() if not high.excludes(each)})
