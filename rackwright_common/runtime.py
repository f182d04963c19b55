"""What the services of one process share. It is passed in, never global."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from oslo_config import cfg

from rackwright_common import key_files
from rackwright_common.db.database import Database
from rackwright_common.messaging.bus import Bus
from rackwright_common.vault import Vault

T = TypeVar("T")


class Runtime:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf
        self.listening_on: tuple[str, int] | None = None  # The host and port, in a process that serves.
        self.is_all_in_one = False  # Whether every API answers there.
        self.state_path = Path(conf.state_path)
        self.vault = Vault(self.state_path / key_files.NAME)
        self.bus = Bus(conf)
        self.db = Database(conf, on_commit=self.bus.signal)
        self._parts: dict[Callable[[Runtime], Any], Any] = {}
        self._making = threading.RLock()
        self._endings = ExitStack()
        self.on_close(self.db.close)
        self.on_close(self.bus.close)

    def part(self, make: Callable[["Runtime"], T]) -> T:
        """This process's one `make(runtime)`, such as the scheduler's snapshot."""
        with self._making:
            if make not in self._parts:
                self._parts[make] = make(self)
            part: T = self._parts[make]
        return part

    def on_close(self, action: Callable[[], object]) -> None:
        """Actions run in reverse order."""
        self._endings.callback(action)

    def close(self) -> None:
        self._endings.close()
