"""Waiting for background work. The limit is there to end a broken test, and measures nothing."""

import time


def until(check, limit=60):
    """Return the first true value of `check`."""
    give_up_at = time.monotonic() + limit
    while not (value := check()):
        assert time.monotonic() < give_up_at, f"Still waiting for {check.__qualname__}."
        time.sleep(0.02)
    return value
