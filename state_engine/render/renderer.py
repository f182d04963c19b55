"""Takes a file through its pipeline, such as `jinja|yaml`, or renders it as a template."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from state_engine.errors import Refusal, choices
from state_engine.render.yaml_reader import read_yaml
from state_engine.roots import Roots
from state_engine.source import Place, Source, read_text

if TYPE_CHECKING:
    from state_engine.minion import Minion
    from state_engine.render.sandbox import Sandbox

RENDERERS = ("jinja", "yaml", "json", "py", "gpg", "text")
_JINJA_SYNTAX = re.compile(r"\{[{%#]")
_RENDERER_LINE = re.compile(r"#!(?!/)(.*)")
_OPTIONS_LINE = re.compile(r"(#![^/].*\n)?#jinja2:\s*(\{.*\})[ \t]*\n?")
_OLD_NAMES = {"yaml_jinja": "jinja|yaml", "json_jinja": "jinja|json"}


class Renderer:
    """Imports Jinja only for a file that uses it: that import is a large part of a short run."""

    def __init__(self, minion: "Minion", roots: Roots) -> None:
        self.minion = minion
        self.roots = roots
        self._sandboxes: dict[tuple[str, str, bool], Sandbox] = {}
        self.texts: dict[Path, str] = {}

    def text(self, path: Path, name: str) -> str:
        """Reads a file of the roots once, however many states use it."""
        if path not in self.texts:
            self.texts[path] = read_text(path, name)
        return self.texts[path]

    def document(self, env: str, name: str, path: Path, variables: Mapping[str, Any]) -> tuple[Any, Place]:
        """The data of the SLS file at `path`, which errors call `name`."""
        folder = name.rpartition("/")[0]
        forms = {"slspath": "/", "slsdotpath": ".", "slscolonpath": ":", "sls_path": "_"}
        located = {key: folder.replace("/", mark) for key, mark in forms.items()}
        variables = {"tplpath": str(path), **located, **variables}
        return self.data(
            env, name, read_text(path, name), variables, self.minion.opts["renderer"], stored=True
        )

    def data(
        self,
        env: str,
        name: str,
        text: str,
        variables: Mapping[str, Any],
        default: str,
        *,
        stored: bool = False,
    ) -> tuple[Any, Place]:
        source = Source(name, text)
        data: Any = source
        for step in pipeline(source, default):
            if step == "gpg":
                from state_engine.render.gpg import decrypt

                plain = decrypt(self.minion, source.text if data is source else data, Place(source, 1))
                source, data = (made := Source(name, plain), made) if data is source else (source, plain)
            elif data is not source:
                raise Place(source, 1).refusal(f"The renderer {step!r} needs text, and gets data.")
            elif step == "jinja":
                data = source = self._traceable(env, name, source.text, variables, stored)
            elif step == "py":
                data = self._python(env, name, source.text, variables)
            elif step != "text":
                data = read_yaml(source) if step == "yaml" else read_json(source)
        return source.text if data is source else data, Place(source, 1)

    def template(
        self, engine: str, env: str, name: str, text: str, variables: Mapping[str, Any], *, stored: bool
    ) -> str:
        """Only a text that is `stored` in the roots may be cached on disk: any other may hold secrets."""
        if engine == "py":
            return str(self._python(env, name, text, variables))
        if not self._needs_jinja(text):
            return text
        from state_engine.render.tags import DataRefusal

        tape: list[Any] = []
        try:
            return self._jinja(env, name, text, variables, stored, tape)
        except DataRefusal:
            self._marked(env, name, text, variables, tape)
            raise

    def _needs_jinja(self, text: str) -> bool:
        opts = self.minion.opts
        return bool(
            _JINJA_SYNTAX.search(text) or "#jinja2:" in text or opts["jinja_env"] or opts["jinja_sls_env"]
        )

    def _traceable(
        self, env: str, name: str, text: str, variables: Mapping[str, Any], stored: bool
    ) -> Source:
        if not self._needs_jinja(text):
            return Source(name, text)
        from state_engine.render.line_origins import line_origins
        from state_engine.render.tags import DataRefusal

        tape: list[Any] = []
        marked = partial(self._marked, env, name, text, variables, tape)
        try:
            rendered = self._jinja(env, name, text, variables, stored, tape)
        except DataRefusal:
            marked()
            raise

        def trace() -> list[str]:
            try:
                # The first rendering may have changed the pillar that it read.
                origins = line_origins(marked(), rendered, name)
                return origins or line_origins(marked(untouched=True), rendered, name)
            except Refusal:
                return []

        return Source(name, rendered, trace)

    def _marked(
        self,
        env: str,
        name: str,
        text: str,
        variables: Mapping[str, Any],
        tape: list[Any],
        *,
        untouched: bool = False,
    ) -> str:
        """Renders again with line markers. A fault in imported data then comes with its true line."""
        from state_engine.render.tags import DataRefusal

        try:
            with self.minion.scratch(untouched=untouched):
                return self._jinja(env, name, text, deepcopy(variables), False, list(tape), mark_lines=True)
        except DataRefusal:
            raise
        except Refusal:
            return ""

    def _jinja(
        self,
        env: str,
        name: str,
        text: str,
        variables: Mapping[str, Any],
        stored: bool,
        tape: list[Any],
        mark_lines: bool = False,
    ) -> str:
        sandbox, text = self.sandbox(
            env, name, text, is_sls=bool(variables.get("sls")), mark_lines=mark_lines
        )
        output = sandbox.render(name, text, variables, tape, stored=stored)
        # Jinja drops the last line end of every file. As in Salt, only the outermost gets it back.
        return f"{output}\n" if text.endswith("\n") else output

    def sandbox(
        self, env: str, name: str, text: str, *, is_sls: bool, mark_lines: bool = False
    ) -> "tuple[Sandbox, str]":
        """The sandbox with the file's options, and the text without the line that set them."""
        options = self.minion.opts["jinja_sls_env" if is_sls else "jinja_env"]
        if header := _OPTIONS_LINE.match(text):
            options = options | read_json(Source(name, header[2]))
            # A comment keeps the lines after it at their numbers.
            start, end = options.get("comment_start_string", "{#"), options.get("comment_end_string", "#}")
            keep = "\n" if options.get("trim_blocks") else ""
            blank = "" if keep else "\n"
            text = f"{header[1] or ''}{start}{blank}{end}{keep}{text[header.end() :]}"
        key = env, repr(options), mark_lines
        if key not in self._sandboxes:
            from state_engine.render.sandbox import Sandbox

            self._sandboxes[key] = Sandbox(self, env, options, mark_lines=mark_lines)
        return self._sandboxes[key], text

    def _python(self, env: str, name: str, text: str, variables: Mapping[str, Any]) -> Any:
        from state_engine.custom import explain_python, run_python, salt_globals

        minion, module = self.minion, ModuleType(f"rackwright_call.{name}")
        vars(module).update({**salt_globals(minion), **variables}, saltenv=env, context=dict(variables))
        vars(module).update(__env__=env, __sls__=variables.get("sls", ""))
        try:
            run_python(minion, module, name, text)
            if not hasattr(module, "run"):
                raise Refusal(f"{name}:1: A Python file must define run().")
            return module.run()
        except Refusal:
            raise
        except (Exception, SystemExit) as error:  # It is the user's code.
            raise Refusal(explain_python(name, error)) from None


def pipeline(source: Source, default: str) -> list[str]:
    line = _RENDERER_LINE.match(source.text)
    written = line[1].strip() if line else default
    steps = [step.strip() for step in _OLD_NAMES.get(written, written).split("|")]
    for step in steps:
        if step not in RENDERERS:
            raise Place(source, 1).refusal(
                f"The renderer {step!r} is not supported.{choices(step, RENDERERS)}"
            )
    return steps


def read_json(source: Source) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise Place(source, 1).refusal(f"Duplicate key {key!r}.")
            mapping[key] = value
        return mapping

    text = re.sub(r"\A#!.*", "", source.text)
    try:
        return json.loads(text, object_pairs_hook=unique) if text.strip() else None
    except json.JSONDecodeError as error:
        raise Place(source, error.lineno).refusal(f"Invalid JSON: {error.msg}.") from None
    except RecursionError:
        raise Place(source, 1).refusal("The data is nested too deeply.") from None
