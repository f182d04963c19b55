"""Renders the SLS files and file templates of a run."""

import posixpath
import re
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from state_engine.errors import Refusal
from state_engine.render.yaml_reader import Document, read_yaml
from state_engine.roots import Roots
from state_engine.source import Place, Source, read_text

if TYPE_CHECKING:
    from state_engine.render.sandbox import Sandbox

_JINJA_SYNTAX = re.compile(r"\{[{%#]")
_RENDERER_LINE = re.compile(r"#!(?!/)(.*)")


class Renderer:
    """Imports Jinja only for a file that uses it: that import is a large part of a short run."""

    def __init__(self, roots: Roots, grains: dict[str, Any]) -> None:
        self.roots = roots
        self.grains = grains
        self._sandboxes: dict[tuple[str, bool], Sandbox] = {}

    def document(self, env: str, name: str, path: Path, sls: str = "") -> Document:
        """The data of the SLS file at `path`, which errors call `name`."""
        text = read_text(path, name)
        if not (_wants_jinja(Source(name, text)) and _JINJA_SYNTAX.search(text)):
            return read_yaml(Source(name, text))
        folder = posixpath.dirname(name)
        variables = {"sls": sls, "slspath": folder, "slsdotpath": folder.replace("/", ".")}
        rendered = self._jinja(env, name, text, variables)

        def trace() -> list[str]:
            from state_engine.render.line_origins import line_origins

            try:
                return line_origins(self._jinja(env, name, text, variables, mark_lines=True), rendered, name)
            except Refusal:
                return []

        return read_yaml(Source(name, rendered, trace))

    def template(self, env: str, name: str, text: str, variables: dict[str, Any]) -> str:
        return self._jinja(env, name, text, variables) if _JINJA_SYNTAX.search(text) else text

    def _jinja(
        self, env: str, name: str, text: str, variables: dict[str, Any], mark_lines: bool = False
    ) -> str:
        from state_engine.render.salt_functions import salt_functions
        from state_engine.render.sandbox import Sandbox

        if (env, mark_lines) not in self._sandboxes:
            self._sandboxes[env, mark_lines] = Sandbox(self.roots, env, mark_lines=mark_lines)
        # A template may update these in place; the next one must not see that.
        grains = deepcopy(self.grains)
        pillar: dict[str, Any] = {}
        common = {"grains": grains, "pillar": pillar, "salt": salt_functions(grains, pillar), "saltenv": env}
        return self._sandboxes[env, mark_lines].render(name, text, common | variables)


def _wants_jinja(source: Source) -> bool:
    line = _RENDERER_LINE.match(source.text)
    pipeline = "".join(line[1].split()) if line else "jinja|yaml"
    if pipeline not in ("jinja|yaml", "yaml"):
        raise Place(source, 1).refusal(
            f"The renderer {pipeline!r} is not supported; use 'jinja|yaml' or 'yaml'."
        )
    return pipeline != "yaml"
