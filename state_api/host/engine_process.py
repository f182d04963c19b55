"""One call of the state engine, in its own process, so that it can be stopped and leaves no memory behind."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

from rackwright_common.errors import RackwrightError
from state_api.host import protocol

_GRACE_SECONDS = 4
# With -P, nothing in the working directory is imported in place of our packages.
_COMMAND = (sys.executable, "-P", "-m", "state_api.host.engine_main")
Answers = Callable[[str, Mapping[str, Any]], object]


class EngineProcess:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self.stopped = threading.Event()
        self.timed_out = False

    def run(self, order: Mapping[str, Any], answers: Answers, timeout: float, held: int) -> str:
        """Returns how it ended, in case it has left no result. It keeps the descriptor `held` open."""
        with ExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            said = stack.enter_context(tempfile.TemporaryFile())
            with self._lock, theirs:
                if self.stopped.is_set():
                    return ""
                self._process = process = subprocess.Popen(
                    [*_COMMAND, str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=said,
                    stderr=said,
                    pass_fds=(theirs.fileno(), held),
                    start_new_session=True,
                )
            timer = threading.Timer(timeout, self._time_out)
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)
            with process:
                with suppress(ConnectionError):
                    _converse(ours, order, answers)
                process.wait()
            said.seek(max(0, said.seek(0, os.SEEK_END) - 2000))
            return (
                f"The state engine ended with status {process.returncode}. {protocol.storable(said.read())}"
            )

    def stop(self) -> None:
        """Ask first, so that the engine can end the command that it is running. This does not wait."""
        with self._lock:
            if not self.stopped.is_set():
                self.stopped.set()
                self._signal(signal.SIGTERM)
                insist = threading.Timer(_GRACE_SECONDS, self._signal, [signal.SIGKILL])
                insist.daemon = True
                insist.start()

    def _time_out(self) -> None:
        self.timed_out = True
        self.stop()

    def _signal(self, number: int) -> None:
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)


def _converse(channel: socket.socket, order: Mapping[str, Any], answers: Answers) -> None:
    channel.sendall(json.dumps(order).encode() + b"\n")
    with channel.makefile("rb") as questions:
        for line in questions:
            if not line.endswith(b"\n"):
                return
            try:
                reply = {"answer": answers(*json.loads(line))}
            except RackwrightError as error:
                reply = {"refusal": error.message}
            channel.sendall(json.dumps(reply).encode() + b"\n")
