"""Running a command under a lease on this host.

There are two processes, a keeper and its parent. If either is killed, the other ends the job and releases the
lease. If both are, or the host goes down, the lease is no longer renewed and expires.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from rackwright.client import Client
from rackwright_common import state_folder
from rackwright_common.errors import RackwrightError, SetupError
from rackwright_common.remote import RemoteError

EXPIRY = 120
_GRACE = 10.0  # Between SIGTERM and SIGKILL.
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_FORWARDED = signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2
_STOPS = signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU
_FROM_TERMINAL = signal.SIGINT, signal.SIGQUIT

Say = Callable[[str], None]


def this_host(agent_dir: Path | None) -> tuple[Path, str]:
    """The agent's folder, and the host's uuid."""
    places = (
        [agent_dir]
        if agent_dir
        else [Path("/var/lib/rackwright-agent"), state_folder.default("rackwright-agent")]
    )
    for place in places:
        with suppress(OSError, ValueError, LookupError):
            return place, json.loads((place / "host.json").read_bytes())["uuid"]
    raise SetupError(
        f"No agent has joined from {places[0]}. "
        "Run this on a host, or give its agent's state folder with --agent-dir."
    )


def run(client: Client, agent_dir: Path, order: Mapping[str, Any], command: Sequence[str], say: Say) -> int:
    """Returns the command's exit status."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
    lease = _Lease(client, client.call("compute", "POST", "/leases", order)["server"]["id"], agent_dir, say)
    client.disconnect()
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    parent = os.getpid()
    if (keeper := os.fork()) == 0:
        status = 1
        try:
            status = _Keeper(lease, parent, say).run(command)
        except RackwrightError as error:
            say(f"Error: {error.message}")
        finally:
            lease.end()
            sys.stderr.flush()
            os._exit(status)
    _on_signals(lambda number: os.kill(keeper, number))
    status = os.waitstatus_to_exitcode(os.waitpid(keeper, 0)[1])
    if status < 0:
        lease.end()
    return _as_a_shell_would(status)


class _Lease:
    def __init__(self, client: Client, uuid: str, agent_dir: Path, say: Say) -> None:
        self._client, self._path, self._say = client, f"/servers/{uuid}", say
        self.file = agent_dir / "leases" / f"{uuid}.json"

    def why_not_ready(self) -> str | None:
        """Raises RackwrightError if it never will be."""
        try:
            server = self._client.call("compute", "GET", self._path)["server"]
        except RemoteError as error:
            if error.may_pass:
                return error.message
            raise RackwrightError(
                "The lease was deleted." if error.status == 404 else error.message
            ) from None
        if server["status"] == "ERROR":
            raise RackwrightError(server["fault"]["message"])
        return None if server["status"] != "BUILD" else server.get("fault", {}).get("message", "")

    def devices(self) -> set[str] | None:
        """None once the job must stop."""
        try:
            lease = json.loads(self.file.read_bytes())
        except FileNotFoundError:
            return None
        return {each["handle_uuid"] for each in lease["devices"]} if lease["running"] else None

    def variables(self) -> dict[str, str]:
        return dict(line.split("=", 1) for line in self.file.with_suffix(".env").read_text().splitlines())

    def keep_renewing(self) -> None:
        while True:
            time.sleep(EXPIRY / 4)
            with suppress(RemoteError):  # If it is lost, the agent removes its file.
                self._client.call("compute", "POST", f"{self._path}/action", {"renew": {"expires": EXPIRY}})

    def end(self) -> None:
        _end_descendants()
        try:
            self._client.call("compute", "DELETE", self._path)
        except RemoteError as error:
            if error.status != 404:
                self._say(f"The lease could not be released, so it will expire. {error.message}")


class _Keeper:
    def __init__(self, lease: _Lease, parent: int, say: Say) -> None:
        self._lease, self._parent, self._say = lease, parent, say
        self._job: subprocess.Popen[bytes] | None = None
        self._signal: int | None = None

    def run(self, command: Sequence[str]) -> int:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)  # So that what the job leaves behind stays in sight.
        _on_signals(self._take_signal)
        for number in _STOPS:  # A suspended job still has its devices. Unlike SIG_IGN, this is not inherited.
            signal.signal(number, lambda *_: None)
        if not self._wait_for_lease():
            return 128 + (self._signal or signal.SIGKILL)
        if (devices := self._lease.devices()) is None:
            raise RackwrightError(f"{self._lease.file} does not give the lease. Is that this host's agent?")
        try:
            self._job = subprocess.Popen(
                command,
                env=os.environ | self._lease.variables(),
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
                close_fds=False,
            )
        except OSError as error:
            self._say(f"Error: cannot run {command[0]}: {error.strerror}.")
            return 126
        if self._signal:
            self._job.send_signal(self._signal)
        threading.Thread(target=self._lease.keep_renewing, daemon=True).start()
        while os.getppid() == self._parent:
            with suppress(subprocess.TimeoutExpired):
                return _as_a_shell_would(self._job.wait(0.25))
            _reap_all_but(self._job.pid)
            if (now := self._lease.devices()) is None or not devices <= now:
                raise RackwrightError(
                    "The lease has ended, moved or lost a device, so the command is stopped."
                )
        return 128 + signal.SIGKILL

    def _wait_for_lease(self) -> bool:
        said, pause = "", 0.05
        while not self._signal and os.getppid() == self._parent:
            if (why := self._lease.why_not_ready()) is None:
                return True
            if why and why != said:
                self._say(said := why)
            time.sleep(pause := min(pause * 1.5, 1))
        return False

    def _take_signal(self, number: int) -> None:
        self._signal = number
        if self._job and not (number in _FROM_TERMINAL and _is_in_foreground()):  # Then it has had its own.
            self._job.send_signal(number)


def _on_signals(take: Callable[[int], None]) -> None:
    def handle(number: int, _frame: object) -> None:
        with suppress(ProcessLookupError):
            take(number)

    for number in _FORWARDED:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handle)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _FORWARDED)


def _is_in_foreground() -> bool:
    with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _reap_all_but(pid: int) -> None:
    while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != pid:
        os.waitpid(ended.si_pid, 0)


def _end_descendants() -> None:
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGKILL):
        for process in (left := psutil.Process().children(recursive=True)):
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(left, timeout=_GRACE)


def _as_a_shell_would(status: int) -> int:
    return status if status >= 0 else 128 - status


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)
