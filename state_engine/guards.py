"""`onlyif`, `unless` and `creates`: the conditions under which a state is skipped."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from state_engine.files.forecast import Kind
from state_engine.files.values import absolute_path
from state_engine.plugin import Context, State, StateFailed
from state_engine.shell import Shell


def _commands(value: Any) -> tuple[str, ...]:
    commands = value if isinstance(value, list) else [value]
    if any(isinstance(command, dict) and "fun" in command for command in commands):
        raise ValueError("execution functions are not supported here; give a shell command.")
    if not all(isinstance(command, str) for command in commands):
        raise ValueError("it takes commands as text. Quote 'true', 'false' and any command that holds ': '.")
    return tuple(commands)


def _paths(value: Any) -> tuple[Path, ...]:
    return tuple(absolute_path(each) for each in (value if isinstance(value, list) else [value]))


@dataclass(kw_only=True)
class Guards:
    onlyif: Annotated[tuple[str, ...], _commands] = ()
    unless: Annotated[tuple[str, ...], _commands] = ()
    creates: Annotated[tuple[Path, ...], _paths] = ()

    def reason_to_skip(self, state: State, context: Context) -> str | None:
        """Really runs the commands, in a dry run too."""
        if not all(_succeeds(state.shell(context), command) for command in self.onlyif):
            return "Skipped: an onlyif command failed"
        if self.unless and all(_succeeds(state.shell(context), command) for command in self.unless):
            return "Skipped: every unless command succeeded"
        if self.creates and all(context.forecast.kind(path) is not Kind.ABSENT for path in self.creates):
            return f"Skipped: found {', '.join(map(str, self.creates))}"
        return None


def _succeeds(shell: Shell, command: str) -> bool:
    # Trees commonly guard a command with a test for its own working directory.
    if shell.cwd and not shell.cwd.is_dir():
        return False
    finished = shell.run(command)
    if finished.timed_out:
        raise StateFailed(f"The guard {command!r} was stopped after {shell.timeout:g} s")
    return finished.retcode == 0
