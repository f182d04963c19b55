"""Runs shell commands with bounded output and an optional time limit."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

KEPT_AT_EACH_END = 128 * 1024
_POLL_SECONDS = 0.05
# A daemon that the command started may hold the pipes open for ever.
_DRAIN_SECONDS = 0.5


class Finished(NamedTuple):
    pid: int
    retcode: int
    stdout: str
    stderr: str
    timed_out: bool


class _Capture:
    """Keeps the start and the end of a stream: one says what began, the other what went wrong."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = len(self._kept) - 2 * KEPT_AT_EACH_END
        if excess > 0:
            del self._kept[KEPT_AT_EACH_END : KEPT_AT_EACH_END + excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        data = self._kept[:KEPT_AT_EACH_END] + gap + self._kept[KEPT_AT_EACH_END:]
        # NUL is replaced too, because databases refuse to store it in text.
        return data.decode(errors="replace").replace("\0", "\ufffd").rstrip()


@dataclass(frozen=True)
class Shell:
    program: str
    cwd: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def run(self, command: str) -> Finished:
        stdout, stderr = _Capture(), _Capture()
        with subprocess.Popen(
            [self.program, "-c", command],
            cwd=self.cwd or _home(),
            env={**os.environ, **self.env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A process group of its own lets a timeout end the command's children too.
            start_new_session=True,
        ) as process:
            try:
                self._follow(process, stdout, stderr)
            finally:
                unfinished = process.poll() is None
                if unfinished:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        return Finished(process.pid, process.returncode, stdout.text(), stderr.text(), unfinished)

    def _follow(self, process: subprocess.Popen[bytes], stdout: _Capture, stderr: _Capture) -> None:
        """Returns when the command has ended or its time is up."""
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


def _home() -> Path:
    with suppress(RuntimeError):
        if os.access(home := Path.home(), os.X_OK):
            return home
    return Path("/")
