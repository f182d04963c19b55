"""One piece of work on a guest. It can last an hour, so it must give way to a newer order."""

import logging
import subprocess
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from rackwright_common.errors import RackwrightError
from rackwright_common.remote import RemoteError

LOG = logging.getLogger(__name__)

T = TypeVar("T")
_PAUSE = 2.0


class Cancelled(Exception):
    pass


class Job:
    def __init__(self, stay: str, server_uuid: str, version: int | None) -> None:
        self.stay, self.server_uuid = stay, server_uuid
        self.version = version  # That of its order. A removal has none.
        self.has_ended = False
        self.is_shutdown = False  # Then its order still stands.
        self._cancelled = threading.Event()

    def run(self, work: Callable[["Job"], None], then: Callable[[], None]) -> None:
        """If it fails here, the driver finds its work undone and begins it again."""
        try:
            work(self)
        except Cancelled:
            pass
        except Exception as error:
            LOG.warning(
                "Work on %s will be tried again: %s",
                self.stay,
                error,
                exc_info=not isinstance(error, RackwrightError | OSError),
            )
            self._cancelled.wait(5 * _PAUSE)
        self.has_ended = True
        then()

    def cancel(self, *, is_shutdown: bool = False) -> None:
        self.is_shutdown |= is_shutdown
        self._cancelled.set()

    def pause(self, seconds: float = 0) -> None:
        if self._cancelled.wait(seconds):
            raise Cancelled

    def wait_for(self, is_done: Callable[[], object], seconds: float) -> bool:
        give_up_at = time.monotonic() + seconds
        while not is_done():
            if time.monotonic() >= give_up_at:
                return False
            self.pause(0.25)
        return True

    def insist(self, transfer: Callable[[], T]) -> T:
        """Through the server's outages. It withdraws the order if that takes too long."""
        while True:
            try:
                return transfer()
            except RemoteError as error:
                if not error.may_pass:
                    raise
                LOG.warning("A transfer for %s will be tried again: %s", self.stay, error)
            self.pause(_PAUSE)

    def command(self, *arguments: object) -> None:
        words = list(map(str, arguments))
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            try:
                while True:
                    try:
                        said = process.communicate(timeout=0.25)[1]
                        break
                    except subprocess.TimeoutExpired:
                        self.pause()
            finally:
                process.kill()
        if process.returncode:
            raise RackwrightError(
                f"{' '.join(words[:2])} failed: {' '.join(said.decode(errors='replace').split())[-500:]}"
            )
