"""What a package writes to have work done on managed hosts."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rackwright_common.host.link import Link


@dataclass(frozen=True)
class Host:
    """The machine that the agent runs on."""

    name: str
    state_dir: Path
    sysfs: Path
    link: Link


class Duty(ABC):
    """Each duty runs on its own thread, first when the agent starts. If it raises, it is tried again."""

    on_work: ClassVar[bool] = False  # Also run whenever the host's work version rises.
    interval: float = math.inf  # Seconds until the next run if nothing else causes one.

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def run(self) -> None: ...

    def interrupt(self) -> None:  # noqa: B027
        """The agent is stopping. A duty whose run can last long overrides this to cut it short."""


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
