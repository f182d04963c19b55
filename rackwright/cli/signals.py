"""Letting a command that runs until it is told to stop end in good order."""

import signal
import threading


def stop_on_signals() -> threading.Event:
    """Set by the first SIGTERM or SIGINT. A second one ends the process at once."""
    stop = threading.Event()

    def request_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # Not here: the interrupted thread may hold the event's own lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop
