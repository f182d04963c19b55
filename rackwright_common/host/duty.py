"""What a package writes to have work done on managed hosts."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import RackwrightError
from rackwright_common.host import sysfs
from rackwright_common.host.link import Link


class Condition:
    """Something that one duty finds out, and another reports."""

    def __init__(self) -> None:
        self.holds = False
        self.watchers: list[Callable[[], None]] = []

    def set(self, holds: bool) -> None:
        if holds != self.holds:
            self.holds = holds
            for tell in self.watchers:
                tell()


@dataclass(frozen=True)
class Host:
    """The machine that the agent runs on."""

    name: str
    state_dir: Path
    sysfs: Path
    link: Link
    device_file: Path | None = None  # It need not exist.
    cdi_dir: Path | None = None
    libvirt_uri: str | None = None  # Without it, the host runs no guests.
    libvirt_is_away: Condition = field(default_factory=Condition)


class Duty(ABC):
    """Each duty runs on its own thread, first when the agent starts. If it raises, it is tried again."""

    on_work: ClassVar[bool] = False  # Also run whenever the host's work version rises.
    interval: float = math.inf  # Seconds until the next run if nothing else causes one.

    def __init__(self, host: Host) -> None:
        self.host = host
        self.due = threading.Event()  # Set it to have a run at once.

    @abstractmethod
    def run(self) -> None: ...

    def hear_of_work(self) -> None:  # noqa: B027
        """The work version has risen, and a run will follow."""

    def interrupt(self) -> None:  # noqa: B027
        """The agent is stopping. A duty whose run can last long overrides this to cut it short."""


def accept_version(record: Path, version: int) -> None:
    """Call this before acting on a desired state. One from a restored database would undo newer work."""
    if version < (applied := sysfs.number(record) or 0):
        raise RackwrightError(
            f"The server's desired state ({version}) is older than the one applied here ({applied}), so "
            f"nothing is changed. If its database was restored on purpose, remove {record}."
        )
    if version > applied:
        write_atomically(record, str(version))


class Report(Duty):
    """Looks at the machine every minute, and tells a service when what it sees has changed."""

    interval = 60.0
    service: ClassVar[str]
    path: ClassVar[str]
    _sent: object = None

    @abstractmethod
    def look(self) -> object: ...

    def run(self) -> None:
        if (seen := self.look()) != self._sent:
            self.host.link.call(self.service, "PUT", self.path, seen)
            self._sent = seen
