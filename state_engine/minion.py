"""This machine as templates, functions and states see it. Each part is made when it is first needed."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from state_engine.config import Config
from state_engine.masking import Secrets
from state_engine.nested import merged
from state_engine.registry import Functions
from state_engine.roots import Roots

if TYPE_CHECKING:
    from logging import Logger

    from state_engine.custom import CustomCode
    from state_engine.render.renderer import Renderer
    from state_engine.shell import Shell

_T = TypeVar("_T")


class Minion:
    def __init__(self, config: Config, secrets: Secrets | None = None) -> None:
        self.config = config
        self.opts = dict(config.options)
        self.secrets = Secrets(self.opts["secret_keys"]) if secrets is None else secrets
        self.roots = Roots(config.file_roots, follow_links=self.opts["fileserver_followsymlinks"])
        self.functions = Functions(self)
        self.pillar_override: dict[str, Any] = {}
        # What a function leaves for the exit code, and what users' modules know as `__context__`.
        self.context: dict[str, Any] = {}
        # A state may start a run within its own.
        self.holds_lock = False
        self._untouched_pillar: dict[str, Any] | None = None
        self._answers: dict[Hashable, Any] = {}
        self._at_end: list[Callable[[], object]] = []

    @property
    def env(self) -> str:
        return str(self.opts["saltenv"] or "base")

    @property
    def pillarenv(self) -> str | None:
        env: str | None = self.opts["pillarenv"]
        return env or (self.opts["saltenv"] if self.opts["pillarenv_from_saltenv"] else None)

    @cached_property
    def grains(self) -> dict[str, Any]:
        from state_engine.grains import core_grains

        master, static = self.config.master, self.config.grains
        facts = master.facts() if master else {}
        grains: dict[str, Any] = merged(core_grains(self.config.id), static) | facts
        if self.roots.have_folder("_grains"):
            custom = self.view(grains, {}).custom.grains()
            grains = merged(merged(grains, custom), static) | facts
            if master:
                master.note_custom_grains(custom)
        return grains

    @cached_property
    def pillar(self) -> dict[str, Any]:
        self.secrets.learn_from(self.pillar_override)
        if self.config.master:
            compiled = self.config.master.pillar(self.secrets)
        else:
            from state_engine.pillar import compile_pillar

            compiled = compile_pillar(self)
        pillar: dict[str, Any] = merged(compiled, self.pillar_override)
        self.secrets.learn_from(pillar)
        self._untouched_pillar = deepcopy(pillar)
        return pillar

    @cached_property
    def renderer(self) -> "Renderer":
        from state_engine.render.renderer import Renderer

        return Renderer(self, self.roots)

    @cached_property
    def custom(self) -> "CustomCode":
        from state_engine.custom import CustomCode

        return CustomCode(self)

    @cached_property
    def shell(self) -> "Shell":
        from state_engine.shell import Shell

        return Shell(self.grains["shell"])

    @cached_property
    def log(self) -> "Logger":
        from state_engine.logs import start_logging

        return start_logging(self.opts["log_level"], self.secrets)

    def view(self, grains: dict[str, Any], pillar: dict[str, Any]) -> "Minion":
        """The same machine for the code that computes grains or pillar, which cannot wait for them."""
        view = Minion(self.config, self.secrets)
        view.opts, view.grains, view.pillar = dict(self.opts), grains, pillar
        return view

    def reload(self, *parts: str) -> None:
        """Has `grains`, `pillar` or `custom` made afresh."""
        for part in {*parts, "custom"}:
            vars(self).pop(part, None)
        self.functions = Functions(self)

    @contextmanager
    def scratch(self, *, untouched: bool = False) -> Iterator[None]:
        """Undoes whatever a template does to the grains and pillar meanwhile; if `untouched`, also before."""
        kept = self.grains, self.pillar
        self.grains, self.pillar = deepcopy((kept[0], (untouched and self._untouched_pillar) or kept[1]))
        try:
            yield
        finally:
            self.grains, self.pillar = kept

    def remember(self, question: Hashable, ask: Callable[[], _T]) -> _T:
        """Asks the system once for all states, until a command has run."""
        if question not in self._answers:
            self._answers[question] = ask()
        answer: _T = self._answers[question]
        return answer

    def forget(self) -> None:
        self._answers.clear()

    def forget_files(self) -> None:
        """A state may have changed the tree itself."""
        if "renderer" in vars(self):
            self.renderer.texts.clear()

    def at_end(self, tidy: Callable[[], object]) -> None:
        self._at_end.append(tidy)

    def tidy_up(self) -> None:
        while self._at_end:
            self._at_end.pop()()
