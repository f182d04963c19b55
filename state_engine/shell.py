"""Runs commands with bounded output and an optional time limit."""

import os
import pwd
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

from state_engine.errors import Missing, StateFailed
from state_engine.nested import as_list

if TYPE_CHECKING:
    from subprocess import Popen

KEPT_AT_EACH_END = 128 * 1024
# For output that is read and not shown, such as the list of packages.
LONGEST_ANSWER = 32 * 2**20
_SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_POLL_SECONDS = 0.05
# A daemon that the command started may hold the pipes open for ever.
_DRAIN_SECONDS = 0.5
_GRACE_SECONDS = 2


class Finished(NamedTuple):
    pid: int
    retcode: int
    stdout: str
    stderr: str
    timed_out: bool

    @property
    def complaint(self) -> str:
        return "it ran out of time" if self.timed_out else (self.stderr or self.stdout)[-2000:]


class _Capture:
    """Keeps the start and the end of a stream: one says what began, the other what went wrong."""

    def __init__(self, at_each_end: int) -> None:
        self._each = at_each_end
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - 2 * self._each
        if excess > 0:
            del self._kept[self._each : self._each + excess]
            self._dropped += excess

    def text(self, errors: str = "replace") -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        data = self._kept[: self._each] + gap + self._kept[self._each :]
        # NUL is replaced too, because databases refuse to store it in text.
        return data.decode(errors=errors).replace("\0", "\ufffd").rstrip()


def environment(value: Any) -> dict[str, str]:
    variables = {}
    for mapping in as_list(value):
        if not isinstance(mapping, dict):
            raise ValueError("it must be a list of '- NAME: value' lines.")
        for name, setting in mapping.items():
            if not isinstance(setting, str | int | float):
                raise ValueError(f"the value of {name} must be text; quote it.")
            variables[str(name)] = str(setting)
    return variables


def search_path() -> str:
    """Under cron or sudo, PATH may lack the folders that hold useradd and its like."""
    folders = [*filter(None, os.environ.get("PATH", "").split(":")), *_SYSTEM_FOLDERS]
    return ":".join(dict.fromkeys(folders))


def which(program: str) -> str | None:
    import shutil

    return shutil.which(program, path=search_path())


def _end(process: "Popen[bytes]") -> None:
    from subprocess import TimeoutExpired

    try:
        with suppress(ProcessLookupError, TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


class Shell(NamedTuple):
    program: str
    cwd: str | None = None
    env: Mapping[str, str] = MappingProxyType({})
    prepend_path: str | None = None
    user: str | None = None
    umask: int | None = None
    timeout: float | None = None
    success_retcodes: tuple[int, ...] = ()
    # For a package manager, which must not be cut off halfway: the first interrupt waits for it.
    must_finish: bool = False

    def can_start(self) -> bool:
        try:
            self._account()
        except Missing:
            return False
        return not self.cwd or Path(self.cwd).is_dir()

    def accepts(self, finished: Finished) -> bool:
        return not finished.timed_out and (finished.retcode == 0 or finished.retcode in self.success_retcodes)

    def ask(self, *words: str, stdin: str | None = None) -> Finished:
        """Runs a program whose output is to be read: without a shell, and in English."""
        plain = self._replace(env={"LC_ALL": "C.UTF-8", "LANGUAGE": "", **(self.env or {})})
        return plain.run(words, stdin=stdin, at_each_end=LONGEST_ANSWER, errors="surrogateescape")

    def check(self, *words: str, stdin: str | None = None) -> str:
        """Like `ask`, but gives only the output, and fails the state if the program fails."""
        finished = self.ask(*words, stdin=stdin)
        if finished.retcode != 0:
            raise StateFailed(
                f"{Path(words[0]).name} exited with status {finished.retcode}: {finished.complaint}"
            )
        return finished.stdout

    def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | None = None,
        at_each_end: int = KEPT_AT_EACH_END,
        errors: str = "replace",
    ) -> Finished:
        stdout, stderr = _Capture(at_each_end), _Capture(KEPT_AT_EACH_END)
        words = [self.program, "-c", command] if isinstance(command, str) else list(command)
        with self._start(words, stdin) as process:
            try:
                self._follow(process, stdout, stderr)
            except KeyboardInterrupt as interruption:
                if self.must_finish:
                    self._follow(process, stdout, stderr)
                elif isinstance(command, str) and (said := f"{stdout.text()}\n{stderr.text()}".strip()):
                    interruption.add_note(f"Its output so far:\n{said}")
                raise
            finally:
                if unfinished := process.poll() is None:
                    _end(process)
        return Finished(process.pid, process.returncode, stdout.text(errors), stderr.text(), unfinished)

    def _account(self) -> pwd.struct_passwd | None:
        try:
            return pwd.getpwnam(self.user) if self.user else None
        except KeyError:
            raise Missing(f"The user {self.user} does not exist") from None

    def _start(self, words: list[str], stdin: str | None) -> "Popen[bytes]":
        import subprocess

        account = self._account()
        env = {**os.environ, "PATH": search_path()}
        identity: dict[str, Any] = {}
        if account and account.pw_uid != os.geteuid():
            # The caller's own variables may hold its credentials.
            env = {
                key: value for key, value in env.items() if key == "PATH" or key.startswith(("LANG", "LC_"))
            }
            env |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
            groups = os.getgrouplist(account.pw_name, account.pw_gid)
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}
        env |= self.env or {}
        if self.prepend_path:
            env["PATH"] = f"{self.prepend_path}:{env['PATH']}"
        home = env.get("HOME", "/")
        with os.fdopen(os.memfd_create("stdin"), "w+b") as given:
            given.write((stdin or "").encode(errors="surrogateescape"))
            given.seek(0)
            try:
                return subprocess.Popen(
                    words,
                    cwd=self.cwd or (home if os.access(home, os.X_OK) else "/"),
                    env=env,
                    umask=-1 if self.umask is None else self.umask,
                    stdin=subprocess.DEVNULL if stdin is None else given,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    # A process group of its own lets a timeout end the command's children too.
                    start_new_session=True,
                    **identity,
                )
            except FileNotFoundError as error:
                raise Missing(f"{error.filename} is not installed or does not exist") from None

    def _follow(self, process: "Popen[bytes]", stdout: _Capture, stderr: _Capture) -> None:
        """Returns when the command has ended or its time is up."""
        import selectors
        import subprocess

        assert process.stdout is not None
        assert process.stderr is not None
        deadline = time.monotonic() + (self.timeout or float("inf"))
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ, stdout)
            selector.register(process.stderr, selectors.EVENT_READ, stderr)
            while selector.get_map() and time.monotonic() < deadline:
                for key, _ in selector.select(_POLL_SECONDS):
                    if data := os.read(key.fd, 65536):
                        key.data.add(data)
                    else:
                        selector.unregister(key.fileobj)
                if process.poll() is not None:
                    deadline = min(deadline, time.monotonic() + _DRAIN_SECONDS)
        with suppress(subprocess.TimeoutExpired):
            process.wait(deadline - time.monotonic() if self.timeout else None)
