"""The process that forks a worker for each IPMI conversation.

pyghmi shares locks between its sessions, so in threads a dead BMC freezes the live ones. A new Python for
each conversation would cost 0.4 s, and forking the server is unsafe because it has threads.
"""

import socket
import subprocess
import sys
import threading
from pathlib import Path

from rackwright_common.runtime import Runtime


class Workers:
    """The parent starts on first use, again if it dies, and ends when its socket closes."""

    def __init__(self, runtime: Runtime) -> None:
        self._lock = threading.Lock()
        self._parent: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        runtime.on_close(self._stop)

    def start_one(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._parent is None or self._parent[0].poll() is not None:
                self._stop()
                self._parent = _start_parent()
            socket.send_fds(self._parent[1], [b"+"], [theirs.fileno()])
        return ours

    def _stop(self) -> None:
        if self._parent:
            (process, control), self._parent = self._parent, None
            control.close()
            process.kill()
            process.wait()


def _start_parent() -> tuple[subprocess.Popen[bytes], socket.socket]:
    control, theirs = socket.socketpair()
    with theirs:
        # By path, so that it imports nothing of the server.
        command = [sys.executable, "-P", str(Path(__file__).with_name("ipmi_worker_main.py"))]
        return subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True), control
