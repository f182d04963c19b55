"""Work that belongs to one process, such as keeping a child alive. Shared work is a reconciler's."""

import logging
import threading
from collections.abc import Callable, Set

from rackwright_common.db.faults import describe, is_bug
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)


def repeat(
    runtime: Runtime, name: str, seconds: float, action: Callable[[], object], *, at_once: bool = False
) -> None:
    """Run `action` every `seconds`, and when the signal `name` is heard, until the runtime closes."""
    wakeup, closing = threading.Event(), threading.Event()

    def tick() -> None:
        while True:
            wakeup.wait(seconds)
            wakeup.clear()
            if closing.is_set():
                return
            try:
                action()
            except Exception as error:
                LOG.warning(
                    "%s runs again in %g s: %s", name, seconds, describe(error), exc_info=is_bug(error)
                )

    def hear(signals: Set[str]) -> None:
        if name in signals:
            wakeup.set()

    def close() -> None:
        closing.set()
        wakeup.set()
        thread.join(10)

    if at_once:
        wakeup.set()
    thread = threading.Thread(target=tick, name=name, daemon=True)
    runtime.bus.subscribe(hear)
    thread.start()
    runtime.on_close(close)
