"""Runs commands."""

import shlex
from typing import Any

from state_engine import shell as shells
from state_engine.arguments import build_for_call, parameters
from state_engine.controls import Controls
from state_engine.errors import StateFailed
from state_engine.minion import Minion

_IGNORED = {"output_loglevel", "use_vt", "reset_system_locale", "rstrip", "hide_output", "output_encoding"}


def run_all(
    minion: Minion,
    cmd: str | list[str],
    cwd: str | None = None,
    stdin: str | None = None,
    runas: str | None = None,
    python_shell: bool = False,
    ignore_retcode: bool = False,
    redirect_stderr: bool = False,
    **options: Any,
) -> dict[str, Any]:
    if unknown := options.keys() - _IGNORED - parameters(Controls).keys():
        raise TypeError(f"the argument {min(unknown)!r} is not supported")
    controls = build_for_call(Controls, options | {"cwd": cwd, "runas": runas}, "cmd")
    words = cmd if isinstance(cmd, list) else None if python_shell else shlex.split(str(cmd))
    line = str(cmd) if words is None else shlex.join(map(str, words))
    shell = controls.shell_from(minion.shell)
    finished = shell.run(
        f"exec 2>&1; {line}" if redirect_stderr else line, stdin=stdin, at_each_end=shells.LONGEST_ANSWER
    )
    minion.forget()
    if finished.timed_out:
        raise StateFailed(f"The command was stopped after {shell.timeout:g} s")
    code = 0 if shell.accepts(finished) else finished.retcode
    minion.context["retcode"] = 0 if ignore_retcode else code
    return {"pid": finished.pid, "retcode": code, "stdout": finished.stdout, "stderr": finished.stderr}


def run(minion: Minion, cmd: Any, cwd: str | None = None, runas: str | None = None, **options: Any) -> str:
    return run_stdout(minion, cmd, cwd=cwd, runas=runas, **{"redirect_stderr": True, **options})


def shell(minion: Minion, cmd: str, cwd: str | None = None, runas: str | None = None, **options: Any) -> str:
    return run(minion, cmd, cwd, runas, **{"python_shell": True, **options})


def run_stdout(minion: Minion, cmd: Any, **options: Any) -> str:
    return str(run_all(minion, cmd, **options)["stdout"])


def run_stderr(minion: Minion, cmd: Any, **options: Any) -> str:
    return str(run_all(minion, cmd, **options)["stderr"])


def retcode(minion: Minion, cmd: Any, **options: Any) -> int:
    return int(run_all(minion, cmd, **options)["retcode"])


def which(minion: Minion, cmd: str) -> str | None:
    return shells.which(cmd)


def which_bin(minion: Minion, cmds: list[str]) -> str | None:
    return next(filter(None, map(shells.which, cmds)), None)


def has_exec(minion: Minion, cmd: str) -> bool:
    return shells.which(cmd) is not None


FUNCTIONS = [run_all, run, shell, run_stdout, run_stderr, retcode, which, which_bin, has_exec]
