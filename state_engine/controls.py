"""The arguments that every state takes: its guards, how its commands run, and what follows a failure."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from state_engine.arguments import Seconds, Texts
from state_engine.files.values import AbsolutePath, Mode, absolute_path
from state_engine.nested import as_list, look_up
from state_engine.plugin import Context, Outcome, StateFailed
from state_engine.shell import Shell, environment

if TYPE_CHECKING:
    from state_engine.minion import Minion


class Retry(NamedTuple):
    attempts: int = 2
    interval: float = 30
    splay: float = 0
    until: bool = True


def _retry(value: Any) -> Retry | None:
    if isinstance(value, bool):
        return Retry() if value else None
    known = isinstance(value, dict) and set(value) <= set(Retry._fields)
    if not known or not all(isinstance(each, int | float) and each >= 0 for each in value.values()):
        raise ValueError("it takes the numbers 'attempts', 'interval' and 'splay', and 'until'.")
    return Retry(**value)


def _tests(value: Any) -> tuple[Any, ...]:
    for test in as_list(value):
        if not (
            isinstance(test, str | bool) or (isinstance(test, dict) and isinstance(test.get("fun"), str))
        ):
            raise ValueError(
                "it takes commands, or '- fun: module.function'. Quote a command that holds ': '."
            )
    return tuple(as_list(value))


def _retcodes(value: Any) -> tuple[int, ...]:
    if not all(str(each).isdecimal() for each in as_list(value)):
        raise ValueError("it must be a list of exit codes.")
    return tuple(int(each) for each in as_list(value))


Retcodes = Annotated[tuple[int, ...], _retcodes]


@dataclass(kw_only=True, eq=False, repr=False)
class Controls:
    onlyif: Annotated[tuple[Any, ...], _tests] = ()
    unless: Annotated[tuple[Any, ...], _tests] = ()
    creates: Annotated[tuple[str, ...], lambda value: tuple(map(absolute_path, as_list(value)))] = ()
    check_cmd: Annotated[tuple[Any, ...], _tests] = ()
    retry: Annotated[Retry | None, _retry] = None
    failhard: bool | None = None
    no_log: bool = False
    saltenv: str | None = None
    reload_modules: bool = False
    reload_grains: bool = False
    reload_pillar: bool = False

    shell: str | None = None
    cwd: AbsolutePath | None = None
    env: Annotated[dict[str, str], environment] = field(default_factory=dict)
    prepend_path: str | None = None
    runas: str | None = None
    umask: Mode | None = None
    timeout: Seconds | None = None
    success_retcodes: Retcodes = ()
    cmd_opts_exclude: Texts = ()

    def verify(self, minion: "Minion") -> None:
        for test in (*self.onlyif, *self.unless, *self.check_cmd):
            if isinstance(test, dict):
                minion.functions.verify(test["fun"])

    def shell_from(self, default: Shell) -> Shell:
        if self is NO_CONTROLS:
            return default
        return Shell(
            self.shell or default.program,
            cwd=self.cwd,
            env=self.env,
            prepend_path=self.prepend_path,
            user=self.runas,
            umask=self.umask,
            timeout=self.timeout or None,
            success_retcodes=self.success_retcodes,
        )

    def reason_to_skip(self, context: Context) -> str | None:
        """Really runs the commands, in a dry run too."""
        if not (self.onlyif or self.unless or self.creates):
            return None
        if not all(self._holds(test, context) for test in self.onlyif):
            return "onlyif condition is false"
        if self.unless and all(self._holds(test, context) for test in self.unless):
            return "unless condition is true"
        if self.creates and all(context.forecast.entry(path) for path in self.creates):
            return f"{', '.join(self.creates)} exist{'s' if len(self.creates) == 1 else ''}"
        return None

    def checked(self, outcome: Outcome, context: Context) -> Outcome:
        """`check_cmd` has the last word on a state that has run."""
        if not self.check_cmd or outcome.result is None:
            return outcome
        passed = all(self._holds(test, context) for test in self.check_cmd)
        verdict = f"check_cmd determined the state {'succeeded' if passed else 'failed'}"
        return Outcome(
            verdict if outcome.result else f"{outcome.comment}\n{verdict}", outcome.changes, passed
        )

    def _holds(self, test: Any, context: Context) -> bool:
        if isinstance(test, bool):
            return test
        if isinstance(test, dict):
            return _function_holds(test, context)
        shell = context.shell
        if self.cmd_opts_exclude:
            cleared: dict[str, Any] = {key: None for key in self.cmd_opts_exclude if hasattr(self, key)}
            shell = replace(self, **cleared).shell_from(context.minion.shell)
        # Trees commonly guard a command with a test for its own working directory.
        if not shell.can_start():
            return False
        finished = shell.run(test)
        if finished.timed_out:
            raise StateFailed(f"The guard {test!r} was stopped after {shell.timeout:g} s")
        return shell.accepts(finished)


NO_CONTROLS = Controls()


def _function_holds(test: dict[str, Any], context: Context) -> bool:
    keywords = {key: value for key, value in test.items() if key not in ("fun", "args", "get_return")}
    context.minion.context["retcode"] = 0
    returned = context.minion.functions[test["fun"]](*as_list(test.get("args", [])), **keywords)
    if "get_return" in test:
        returned = look_up(returned, test["get_return"])
    return bool(returned) and not context.minion.context["retcode"]
