"""Rebooting this host."""

import subprocess
from collections.abc import Callable

from rackwright_common.errors import SetupError


def by_command(command: str) -> Callable[[], None]:
    def reboot() -> None:
        done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True)
        if 0 < done.returncode < 128:  # The shutdown itself may end the command with a signal.
            said = (done.stderr or done.stdout).decode(errors="replace").strip()[-1000:]
            raise SetupError(f"'{command}' exited with status {done.returncode}: {said}")

    return reboot
