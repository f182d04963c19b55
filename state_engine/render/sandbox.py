"""Sandboxed Jinja over one environment of the file roots."""

import posixpath
from collections.abc import MutableMapping
from traceback import walk_tb
from types import CodeType
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateNotFound, TemplateSyntaxError
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.loaders import BaseLoader
from jinja2.sandbox import SandboxedEnvironment

from state_engine.errors import Refusal
from state_engine.render.filters import FILTERS, printed
from state_engine.render.line_origins import MarkLines
from state_engine.roots import Roots
from state_engine.source import read_text


class _Undefined(StrictUndefined):
    # Otherwise `{{ [missing] }}` quietly prints "[Undefined]".
    __repr__ = StrictUndefined._fail_with_undefined_error


class _RootsLoader(BaseLoader):
    def __init__(self, sandbox: "Sandbox", roots: Roots, env: str) -> None:
        self._sandbox = sandbox
        self._roots = roots
        self._env = env
        self._texts: dict[str, str] = {}

    def load(self, environment: Any, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        if name not in self._texts:
            path = self._roots.find(self._env, name)
            if path is None:
                raise TemplateNotFound(name, f"The template {name!r} is not in the file roots.")
            self._texts[name] = read_text(path, name)
        return self._sandbox.template(name, self._texts[name])


class Sandbox(SandboxedEnvironment):
    def __init__(self, roots: Roots, env: str, *, mark_lines: bool = False) -> None:
        super().__init__(
            loader=_RootsLoader(self, roots, env),
            undefined=_Undefined,
            finalize=printed,
            keep_trailing_newline=True,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", *([MarkLines] if mark_lines else [])],
            # A cached template keeps its imported values, which would leak from one SLS into the next.
            cache_size=0,
        )
        self.filters.update(FILTERS)
        self._compiled: dict[tuple[str, str], CodeType] = {}
        self._variables: dict[str, Any] = {}

    def join_path(self, template: str, parent: str) -> str:
        if template.startswith(("./", "../")):
            return posixpath.normpath(posixpath.join(posixpath.dirname(parent), template))
        return template

    def template(self, name: str, text: str) -> Template:
        if (name, text) not in self._compiled:
            self._compiled[name, text] = self.compile(text, name, name)
        folder = posixpath.dirname(name)
        location = {"tplfile": name, "tpldir": folder or ".", "tpldot": folder.replace("/", ".")}
        # As globals, the variables also reach files imported without `with context`.
        variables = {**DEFAULT_NAMESPACE, **location, **self._variables}
        return Template.from_code(self, self._compiled[name, text], variables)

    def render(self, name: str, text: str, variables: dict[str, Any]) -> str:
        self._variables = variables
        try:
            return self.template(name, text).render()
        except Refusal:
            raise
        except Exception as error:  # An expression in a template can raise anything.
            raise Refusal(_explain(name, error)) from None


def _explain(name: str, error: Exception) -> str:
    frames = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in walk_tb(error.__traceback__)
        if "__jinja_exception__" in frame.f_globals
    ]
    if isinstance(error, TemplateSyntaxError):
        frames.append(f"{error.name or name}:{error.lineno}")
    place, *callers = dict.fromkeys(reversed(frames or [name]))
    if isinstance(error, RecursionError):
        cause = "a template or macro calls itself without end"
    elif isinstance(error, TemplateError):
        cause = error.message or type(error).__name__
    else:
        cause = f"{type(error).__name__}: {error}"
    ending = "" if cause.endswith((".", "?")) else "."
    return f"{place}: Jinja: {cause}{ending}" + "".join(f" Reached from {each}." for each in callers)
