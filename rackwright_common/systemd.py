"""Telling systemd that the process is ready, and still well. Under any other parent this does nothing."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG = logging.getLogger(__name__)


@contextmanager
def supervised(is_well: Callable[[], bool]) -> Iterator[None]:
    """The watchdog is fed for as long as `is_well`, which must not depend on any other server."""
    # Taken out of the environment, or a child that speaks the protocol would answer for us.
    address, microseconds, _ = (
        os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
    )
    ended = threading.Event()

    def notify(state: str) -> None:
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)
        except OSError as error:
            LOG.warning("Cannot tell systemd %s: %s.", state, error.strerror)

    def feed() -> None:
        while not ended.wait(int(microseconds) / 4e6):
            if is_well():
                notify("WATCHDOG=1")
            else:
                LOG.error("A thread has ended or does not answer. Unless it recovers, systemd restarts us.")

    if address:
        notify("READY=1")
        if microseconds.isdigit():
            threading.Thread(target=feed, name="watchdog", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        if address:
            notify("STOPPING=1")
