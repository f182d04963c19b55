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


class Survey:
    """Lets a duty wait until those that describe the hardware have looked at it, and told the server."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._round, self._is_over = 0, False
        self._answered: dict[Duty, int] = {}

    def enrol(self, duty: "Duty") -> None:
        self._answered[duty] = -1

    def perform(self, duty: "Duty") -> None:
        """Run it, and note which round that answers."""
        current = self._round
        if self._answered.get(duty, current) < current:
            duty.forget_what_was_seen()
        duty.run()
        with self._changed:
            if duty in self._answered:
                self._answered[duty] = current
                self._changed.notify_all()

    def complete(self, timeout: float, *, afresh: bool = False) -> bool:
        """Whether all have reported since the agent started or, if `afresh`, since this call."""
        with self._changed:
            self._round += afresh
            wanted = self._round * afresh
            for duty in self._answered if afresh else ():
                duty.due.set()
            self._changed.wait_for(lambda: self._is_over or self._have_answered(wanted), timeout)
            return self._have_answered(wanted)

    def abandon(self) -> None:
        """The agent is stopping."""
        with self._changed:
            self._is_over = True
            self._changed.notify_all()

    def _have_answered(self, wanted: int) -> bool:
        return all(answered >= wanted for answered in self._answered.values())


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
    salt_config: Path | None = None  # Holds its static grains and its own options. It need not exist.
    reboot: Callable[[], None] | None = None  # It may return before the machine goes down.
    libvirt_is_away: Condition = field(default_factory=Condition)
    survey: Survey = field(default_factory=Survey)


class Duty(ABC):
    """Each duty runs on its own thread, first when the agent starts. If it raises, it is tried again."""

    on_work: ClassVar[bool] = False  # Also run when the host's workloads, devices or node need attention.
    on_jobs: ClassVar[bool] = False  # Also run whenever its work version rises, if only for a state job.
    describes_hardware: ClassVar[bool] = False
    interval: float = math.inf  # Seconds until the next run if nothing else causes one.

    def __init__(self, host: Host) -> None:
        self.host = host
        self.due = threading.Event()  # Set it to have a run at once.
        if self.describes_hardware:
            host.survey.enrol(self)

    @abstractmethod
    def run(self) -> None: ...

    def hear_of_work(self) -> None:  # noqa: B027
        """The work version has risen, and a run will follow."""

    def forget_what_was_seen(self) -> None:  # noqa: B027
        """The next run must look at the hardware, however recent the last look."""

    def interrupt(self) -> None:  # noqa: B027
        """The agent is stopping. A duty whose run can last long overrides this to cut it short."""

    def finish(self) -> None:  # noqa: B027
        """After its last run. A duty with threads of its own waits for them here, briefly."""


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
    describes_hardware = True
    service: ClassVar[str]
    path: ClassVar[str]
    _sent: object = None

    @abstractmethod
    def look(self) -> object: ...

    def run(self) -> None:
        if (seen := self.look()) != self._sent:
            self.host.link.call(self.service, "PUT", self.path, seen)
            self._sent = seen
