"""The grains that this host reports to the server, for targets and its pillar."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.host.duty import Host
from state_api.host import protocol
from state_engine import config
from state_engine.errors import Refusal
from state_engine.grains import core_grains
from state_engine.nested import merged

# They describe a process rather than the machine.
_PASSING = {"pid", "path", "shell", "pythonexecutable", "pythonversion"}


class OwnGrains:
    def __init__(self, host: Host, folder: Path) -> None:
        self._host, self._custom = host, folder / "custom-grains.json"
        self.config_dir = host.salt_config or host.state_dir / "salt"
        self.fixed = {"id": host.name, "agent_state_dir": str(host.state_dir)}

    def current(self) -> dict[str, Any]:
        try:
            options = config.read_options(self.config_dir / "minion") | {"id": self._host.name}
            static = config.configured(self.config_dir, options).grains
        except Refusal as refusal:
            raise SetupError(str(refusal)) from None
        grains = merged(merged(core_grains(self._host.name), self._last_custom()), static) | self.fixed
        grains |= {name: options[name] for name in protocol.ENVIRONMENT_OPTIONS if options.get(name)}
        return dict(protocol.storable({key: value for key, value in grains.items() if key not in _PASSING}))

    def note_custom(self, grains: dict[str, Any]) -> None:
        """Only the engine runs the tree's `_grains`, so they are as the last job found them."""
        if grains != self._last_custom():
            write_atomically(self._custom, json.dumps(grains))

    def _last_custom(self) -> dict[str, Any]:
        with suppress(FileNotFoundError):
            return dict(json.loads(self._custom.read_bytes()))
        return {}
