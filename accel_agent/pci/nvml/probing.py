"""Asking NVML in a process of its own, since a call about a broken GPU may never return."""

import importlib.util
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

Reading = dict[str, Any]


def is_installed() -> bool:
    return importlib.util.find_spec("pynvml") is not None


class Prober:
    def __init__(self) -> None:
        self._stuck: dict[str, subprocess.Popen[bytes]] = {}  # In the kernel, where no signal reaches.
        self._turn = threading.Lock()

    def read(self, addresses: Sequence[str], timeout: float) -> dict[str, Reading]:
        """Nothing if NVML is not installed. A reading may be only "broken" or "unavailable", and why."""
        if not addresses or not is_installed():
            return {}
        with self._turn:
            return self._read(addresses, timeout)

    def _read(self, addresses: Sequence[str], timeout: float) -> dict[str, Reading]:
        self._stuck = {key: process for key, process in self._stuck.items() if process.poll() is None}
        hung = {"broken": f"NVML did not answer about it within {timeout:g} s"}
        found: dict[str, Reading] = {address: hung for address in addresses if address in self._stuck}
        while waiting := [address for address in addresses if address not in found]:
            if "" in self._stuck:
                return found | {address: {"unavailable": "NVML does not start"} for address in waiting}
            command = [sys.executable, "-P", "-m", "accel_agent.pci.nvml.reading", *waiting]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            start, *answers = list(_answers(process, timeout)) or [{"unavailable": "NVML does not start"}]
            crashed = _end(process)
            if "absent" in start:
                return {}
            if start:
                self._stuck[""] = process
                return found | dict.fromkeys(waiting, start)
            found.update(zip(waiting, answers, strict=False))
            for address in waiting[len(answers) :][:1]:
                found[address] = {"broken": "NVML crashed on it"} if crashed else hung
                self._stuck[address] = process
        return found


def _answers(process: subprocess.Popen[bytes], timeout: float) -> Iterator[Reading]:
    """Each has `timeout` to come."""
    assert process.stdout is not None
    rest, until = b"", time.monotonic() + timeout
    with process.stdout as pipe:
        while select.select([pipe], [], [], max(0.0, until - time.monotonic()))[0]:
            if not (chunk := os.read(pipe.fileno(), 65536)):
                return
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                if line.startswith(b"{"):  # The library prints warnings of its own.
                    yield json.loads(line)
                    until = time.monotonic() + timeout


def _end(process: subprocess.Popen[bytes]) -> bool:
    """Says whether it had ended by itself."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(0.5)
        return True
    process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    return False
