"""A state tree as one machine sees it: the whole path from top file to results."""

from typing import Any

from state_engine.compiler.highdata import render_highdata
from state_engine.compiler.requisites import as_lowdata
from state_engine.compiler.steps import Step, compile_steps
from state_engine.compiler.top import Wanted, match_top
from state_engine.config import Config
from state_engine.grains import collect_grains
from state_engine.lock import run_lock
from state_engine.render.renderer import Renderer
from state_engine.roots import Roots
from state_engine.runner import Run


class Tree:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._renderer = Renderer(Roots(config.file_roots), collect_grains(config))

    def top(self) -> dict[str, list[str]]:
        matches: dict[str, list[str]] = {}
        for wanted in self._wanted(None):
            matches.setdefault(wanted.env, []).append(wanted.sls)
        return matches

    def lowstate(self) -> list[dict[str, Any]]:
        steps = sorted(self._compile(self._wanted(None)), key=lambda step: step.chunk.sort_key())
        return [as_lowdata(step.chunk, step.requisites) for step in steps]

    def apply(self, names: list[str] | None, *, test: bool, wait: bool) -> dict[str, dict[str, Any]]:
        """Applies the named SLS files, or with None those that the top file gives this machine."""
        with run_lock(self._config.cachedir, wait=wait):
            wanted = self._wanted(names)
            if not wanted:
                return self._no_match()
            return Run(self._renderer, test=test).take(self._compile(wanted))

    def _wanted(self, names: list[str] | None) -> list[Wanted]:
        if names is None:
            return match_top(self._renderer, self._config.id)
        return [Wanted("base", name) for name in names]

    def _compile(self, wanted: list[Wanted]) -> list[Step]:
        return compile_steps(render_highdata(self._renderer, wanted))

    def _no_match(self) -> dict[str, dict[str, Any]]:
        # Scripts written for Salt look for this key and shape.
        return {
            "no_|-states_|-states_|-None": {
                "name": "No States",
                "changes": {},
                "result": False,
                "comment": f"No top.sls in the file roots gives {self._config.id!r} any SLS",
                "__run_num__": 0,
            }
        }
