"""Keeps pillar templates to their own tree. It holds because Jinja's sandbox lets them run no Python."""

import os
import sys
from pathlib import Path
from typing import Any

import state_engine
from state_engine.render import gpg

_CODE = (".py", ".pyc", ".so")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGES = {
    f"os.{name}"
    for name in [
        "chmod",
        "chown",
        "link",
        "mkdir",
        "remove",
        "rename",
        "rmdir",
        "symlink",
        "truncate",
        "utime",
    ]
}
_COMMANDS = {"os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.kill", "socket.connect", "socket.bind"}


def confine(*, readable: Path, writable: Path) -> None:
    """For the rest of the process. Looking up names and decrypting with gpg stay possible."""
    reads, writes = (os.path.realpath(each) + "/" for each in (readable, writable))
    libraries = tuple(os.path.realpath(each) + "/" for each in (sys.prefix, sys.base_prefix))
    importable = [Path(each).absolute() for each in (*sys.path, *state_engine.__path__)]

    def is_module(path: Path) -> bool:
        """By the name that an import gives it, which may be a link to somewhere else."""
        return path.suffix in _CODE and ".." not in path.parts and any(map(path.is_relative_to, importable))

    def allows(path: Any, *, is_change: bool) -> bool:
        if isinstance(path, int):
            return True
        real = os.path.realpath(os.fsdecode(path))
        if is_change:
            return f"{real}/".startswith(writes) or real == os.devnull
        is_packaged = real.startswith(libraries) and "/lib/python" in real
        return real.startswith(reads) or is_packaged or is_module(Path(os.fsdecode(path)))

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" or event in _CHANGES:
            if not allows(arguments[0], is_change=event != "open" or bool(arguments[2] & _WRITING)):
                _refuse(f"use the file {arguments[0]}")
        elif event in _COMMANDS or (event == "subprocess.Popen" and tuple(arguments[1][:3]) != gpg.COMMAND):
            _refuse("run commands or open connections")

    sys.addaudithook(check)


def _refuse(what: str) -> None:
    raise PermissionError(f"The pillar may not {what} on the server, unless [state] pillar_commands is set.")
