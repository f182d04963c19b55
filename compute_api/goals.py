"""What a host can be told to do with a server. Hosts use this too."""

from enum import StrEnum


class Goal(StrEnum):
    AWAIT = "await"  # Nothing yet: only its devices are prepared.
    RUN = "run"
    STOP = "stop"
    REBOOT = "reboot"
    RESET = "reset"  # A hard reboot.
    KEEP = "keep"  # It is elsewhere now. Keep its disk, in case it comes back.
    EXPORT = "export"  # Stop it, and put its disk into the image store.
    RECEIVE = "receive"  # Make ready for a live migration.
    SEND = "send"


RUNNING = frozenset([Goal.RUN, Goal.REBOOT, Goal.RESET])


def for_power(running: bool) -> Goal:
    return Goal.RUN if running else Goal.STOP
