"""Loads a tree's own `_modules`, `_states` and `_grains`, which are written for Salt."""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from traceback import walk_tb
from types import ModuleType
from typing import TYPE_CHECKING, Any

from state_engine.errors import Refusal, describe
from state_engine.nested import merged
from state_engine.source import read_text

if TYPE_CHECKING:
    from state_engine.minion import Minion
    from state_engine.plugin import State

_PACKAGE = "rackwright_call"


def salt_globals(minion: "Minion") -> dict[str, Any]:
    return {"salt": minion.functions, "opts": minion.opts, "grains": minion.grains, "pillar": minion.pillar}


def run_python(minion: "Minion", module: ModuleType, name: str, text: str) -> None:
    """Gives the module Salt's globals, and runs its text. Tracebacks call the file `name`."""
    if not minion.config.runs_python:
        raise Refusal(f"{name}:1: Python is not run here, unless [state] pillar_commands is set.")
    minion.log.debug("Loading %s", name)
    vars(module).update({f"__{key}__": value for key, value in salt_globals(minion).items()})
    vars(module).update(__context__=minion.context, __utils__={}, __tree_file__=name)
    exec(compile(text, name, "exec", dont_inherit=True), vars(module))


def explain_python(name: str, error: BaseException) -> str:
    """The error, at the last line of the tree's own code that it came through."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in walk_tb(error.__traceback__)
        if "__tree_file__" in frame.f_globals
    ]
    if isinstance(error, SyntaxError) and error.filename == name:
        return f"{name}:{error.lineno}: SyntaxError: {error.msg}."
    needs_salt = isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "salt"
    hint = " Salt's own Python package is not there to import; use __salt__." if needs_salt else ""
    return f"{places[-1] if places else name}: {describe(error).rstrip('.')}.{hint}"


def public_functions(module: ModuleType) -> dict[str, Callable[..., Any]]:
    aliases = getattr(module, "__func_alias__", {})
    return {
        aliases.get(name, name): value
        for name, value in vars(module).items()
        if inspect.isfunction(value) and not name.startswith("_") and value.__module__ == module.__name__
    }


class CustomCode:
    """Every file of a folder is loaded at the first need, since `__virtual__` may give it any name."""

    def __init__(self, minion: "Minion") -> None:
        self._minion = minion
        self._loaded: dict[str, dict[str, ModuleType]] = {}
        self.failures: dict[tuple[str, str], str] = {}
        self._declined: dict[tuple[str, str], str] = {}

    def failure(self, folder: str, name: str) -> str | None:
        self.modules(folder)
        return self.failures.get((folder, name)) or self._declined.get((folder, name))

    def functions(self, name: str) -> dict[str, Callable[..., Any]]:
        module = self.modules("_modules").get(name)
        return public_functions(module) if module else {}

    def states(self, name: str) -> "dict[str, type[State]]":
        from state_engine.custom_states import state_classes

        module = self.modules("_states").get(name)
        if module is None and (reason := self.failure("_states", name)):
            raise ValueError(f"The state module {name!r} did not load. {reason}")
        return state_classes(name, module) if module else {}

    def grains(self) -> dict[str, Any]:
        grains: dict[str, Any] = {}
        for module in self.modules("_grains").values():
            for function in public_functions(module).values():
                wants_grains = "grains" in inspect.signature(function).parameters
                try:
                    found = function(**({"grains": self._minion.grains | grains} if wants_grains else {}))
                except (Exception, SystemExit) as error:  # It is the user's code.
                    raise Refusal(explain_python(module.__tree_file__, error)) from None
                grains = merged(grains, found) if isinstance(found, dict) else grains
        # Without one of its grains, a machine would match other targets and get other states.
        if broken := [reason for (folder, _), reason in self.failures.items() if folder == "_grains"]:
            raise Refusal(*broken)
        return grains

    def modules(self, folder: str) -> dict[str, ModuleType]:
        if folder not in self._loaded:
            loaded = self._loaded[folder] = {}
            for name, path in self._files(folder).items():
                loaded |= self._load(folder, name, path)
            # Modules may have asked for each other while only some were loaded.
            self._minion.functions.forget_modules()
        return self._loaded[folder]

    def _files(self, folder: str) -> dict[str, Path]:
        roots, only = self._minion.roots, self._minion.opts["saltenv"]
        files: dict[str, Path] = {}
        for env in [only] if only else roots.base_first:
            for name in roots.walk(env, folder):
                if (
                    name.endswith(".py")
                    and name[0] not in "._"
                    and "/" not in name.removesuffix("/__init__.py")
                ):
                    try:
                        path = roots.find(env, f"{folder}/{name}")
                    except ValueError as error:
                        raise Refusal(str(error)) from None
                    if path:
                        files.setdefault(f"{folder}/{name}", path)
        return files

    def _load(self, folder: str, name: str, path: Path) -> dict[str, ModuleType]:
        stem = name.split("/")[1].removesuffix(".py")
        module = ModuleType(f"{_PACKAGE}.{folder}.{stem}")
        module.__file__ = str(path)
        if name.endswith("/__init__.py"):
            module.__path__ = [str(path.parent)]
        sys.modules[module.__name__] = module
        try:
            run_python(self._minion, module, name, read_text(path, name))
            verdict = module.__virtual__() if hasattr(module, "__virtual__") else True
        except (Exception, SystemExit) as error:  # It is the user's code.
            self.failures[folder, stem] = explain_python(name, error)
            return {}
        verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
        called = verdict if isinstance(verdict, str) else getattr(module, "__virtualname__", stem)
        if not verdict:
            self._declined[folder, called] = (
                f"{name}: __virtual__ declined: {next(iter(reasons), 'no reason')}"
            )
        return {called: module} if verdict else {}
