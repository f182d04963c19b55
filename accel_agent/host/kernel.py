"""Writing to sysfs and running vendors' tools. Either can block for ever, so each has a time limit."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rackwright_common.errors import RackwrightError

_stuck: dict[Path, tuple[threading.Thread, Path]] = {}  # By device. Nothing can end a write in the kernel.


class DeviceError(RackwrightError):
    """Its message goes on from a colon."""


def write(device: Path, path: Path, value: object, timeout: float) -> None:
    """While one write about a device hangs, no other is begun."""
    errors: list[OSError] = []

    def attempt() -> None:
        try:
            _store(path, f"{value}\n")
        except OSError as error:
            errors.append(error)

    if device not in _stuck or not _stuck[device][0].is_alive():
        _stuck[device] = (thread := threading.Thread(target=attempt, daemon=True)), path
        thread.start()
        thread.join(timeout)
        if not thread.is_alive():
            del _stuck[device]
    if device in _stuck:
        where = _stuck[device][1]
        raise DeviceError(f"writing to {where} has taken over {timeout:g} s. Something has the device open.")
    if errors:
        raise DeviceError(f"cannot write {str(value)!r} to {path}: {errors[0].strerror}.")


def run(command: Sequence[str], timeout: float) -> None:
    name = Path(command[0]).name
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        except OSError as error:
            raise DeviceError(f"cannot run {command[0]}: {error.strerror}.") from None
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(1)
            raise DeviceError(f"{name} did not end within action_timeout, {timeout:g} s.") from None
        if status:
            output.seek(max(0, output.seek(0, os.SEEK_END) - 400))
            said = " ".join(output.read().replace(b"\0", b" ").decode(errors="replace").split())
            raise DeviceError(f"{name} ended with status {status}: {said or 'it said nothing'}")


def _store(path: Path, text: str) -> None:
    handle = os.open(path, os.O_WRONLY | os.O_TRUNC)  # An attribute that is not there is never made.
    try:
        os.write(handle, text.encode())
    finally:
        os.close(handle)
