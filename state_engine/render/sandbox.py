"""Sandboxed Jinja over one environment of the file roots."""

import posixpath
from collections import OrderedDict
from collections.abc import Mapping, MutableMapping
from functools import partial
from types import CodeType
from typing import TYPE_CHECKING, Any, NoReturn

from jinja2 import (
    StrictUndefined,
    Template,
    TemplateError,
    TemplateNotFound,
    TemplateRuntimeError,
    TemplateSyntaxError,
    defaults,
    pass_context,
)
from jinja2.loaders import BaseLoader
from jinja2.sandbox import SandboxedEnvironment

from state_engine.errors import Refusal, StateFailed, nearest
from state_engine.render.code_cache import CodeCache
from state_engine.render.filters import FILTERS, TESTS
from state_engine.render.line_origins import MarkLines
from state_engine.render.salt_object import SaltObject, Tape
from state_engine.render.serializers import SERIALIZERS, printed
from state_engine.render.tags import DataTags

if TYPE_CHECKING:
    from state_engine.render.renderer import Renderer


class _Undefined(StrictUndefined):
    # Otherwise `{{ [missing] }}` quietly prints "[Undefined]".
    __repr__ = StrictUndefined._fail_with_undefined_error


def _raise(message: str) -> NoReturn:
    raise TemplateRuntimeError(message)


class _RootsLoader(BaseLoader):
    def __init__(self, renderer: "Renderer", env: str) -> None:
        self._renderer = renderer
        self._env = env

    def load(self, environment: Any, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        path = self._renderer.roots.find(self._env, name)
        if path is None:
            raise TemplateNotFound(name, f"The template {name!r} is not in the file roots.")
        template: Template = environment.imported(name, self._renderer.text(path, name))
        return template


class Sandbox(SandboxedEnvironment):
    def __init__(
        self, renderer: "Renderer", env: str, options: Mapping[str, Any], *, mark_lines: bool
    ) -> None:
        super().__init__(
            loader=_RootsLoader(renderer, env),
            undefined=_Undefined,
            # These two keep Jinja from computing anything, such as the date, into code that is cached.
            finalize=pass_context(lambda _, value: printed(value)),
            optimized=False,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols", DataTags, *[MarkLines] * mark_lines],
            # A cached template keeps its imported values, which would leak from one SLS into the next.
            cache_size=0,
            **{key.lower(): value for key, value in options.items() if hasattr(defaults, key.upper())},
        )
        self.filters |= FILTERS | SERIALIZERS
        self.tests |= TESTS
        self._minion = minion = renderer.minion
        self._tape = Tape(replay=mark_lines)
        self._constants = {
            **defaults.DEFAULT_NAMESPACE,
            "odict": OrderedDict,
            "raise": _raise,
            "saltenv": env,
        }
        self._constants |= {"salt": SaltObject(minion, self._tape), "proxy": {}}
        kind = "files" if renderer.roots is minion.roots else "pillar"
        self._disk = CodeCache(minion.config.cachedir / "templates", f"{kind} {env} {options!r}")
        self._code: dict[tuple[str, str], CodeType] = {}
        self._outermost: dict[tuple[str, str], tuple[Template, dict[str, Any]]] = {}
        self._variables: dict[str, Any] = {}

    def join_path(self, template: str, parent: str) -> str:
        if isinstance(template, str) and template.startswith(("./", "../")):
            return posixpath.normpath(posixpath.join(posixpath.dirname(parent), template))
        return template

    def _compiled(self, name: str, text: str, *, stored: bool) -> CodeType:
        if (name, text) not in self._code:
            make = partial(self.compile, text, name, name)
            self._code[name, text] = (
                self._disk.get(name, text, make) if stored and not self._tape.replay else make()
            )
        return self._code[name, text]

    def imported(self, name: str, text: str) -> Template:
        # As globals, the variables also reach files imported without `with context`.
        return Template.from_code(
            self, self._compiled(name, text, stored=True), self._variables | _location(name)
        )

    def render(self, name: str, text: str, given: Mapping[str, Any], tape: list[Any], *, stored: bool) -> str:
        minion, outer = self._minion, (self._variables, self._tape.returns)
        try:
            if (name, text) not in self._outermost:
                template = Template.from_code(self, self._compiled(name, text, stored=stored), {})
                self._outermost[name, text] = template, self._constants | _location(name)
            template, constants = self._outermost[name, text]
            variables = {
                **constants,
                "grains": minion.grains,
                "pillar": minion.pillar,
                "opts": minion.opts,
                **given,
            }
            self._variables, self._tape.returns = variables, tape
            try:
                return "".join(template.root_render_func(template.new_context(variables, shared=True)))
            except Exception:
                self.handle_exception()
        except Refusal:
            raise
        except (Exception, SystemExit) as error:  # An expression in a template can raise anything.
            raise Refusal(self.explain(name, error)) from None
        finally:
            self._variables, self._tape.returns = outer

    def explain(self, name: str, error: BaseException) -> str:
        from traceback import walk_tb

        frames = [
            f"{frame.f_code.co_filename}:{line}"
            for frame, line in walk_tb(error.__traceback__)
            if "__jinja_exception__" in frame.f_globals or "__tree_file__" in frame.f_globals
        ]
        if isinstance(error, TemplateSyntaxError):
            frames.append(f"{error.name or name}:{error.lineno}")
        place, *callers = dict.fromkeys(reversed(frames or [name]))
        if isinstance(error, RecursionError):
            cause = "a template or macro calls itself without end"
        elif isinstance(error, MemoryError):
            cause = "the template needs more memory than it may have"
        elif isinstance(error, TemplateError):
            cause = error.message or type(error).__name__
        else:
            cause = str(error) if isinstance(error, StateFailed) else f"{type(error).__name__}: {error}"
        ending = "" if cause.endswith((".", "?")) else "."
        if cause.startswith("No filter named"):
            ending += nearest(cause.split("'")[1], self.filters)
        return f"{place}: Jinja: {cause}{ending}" + "".join(f" Reached from {each}." for each in callers)


def _location(name: str) -> dict[str, Any]:
    folder = name.rpartition("/")[0]
    return {"tplfile": name, "tpldir": folder or ".", "tpldot": folder.replace("/", ".")}
