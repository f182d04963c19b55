"""Services under systemd, or where that does not run, as in a container, by their init scripts."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from state_engine.errors import StateFailed
from state_engine.shell import which

if TYPE_CHECKING:
    from state_engine.minion import Minion

UNIT_FOLDERS = (
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
)
_KINDS = ("service", "socket", "timer", "target", "mount", "automount", "path", "swap", "slice")
_ENABLED = {"enabled": True, "disabled": False, "enabled-runtime": False, "linked": False, "masked": False}


class Service(NamedTuple):
    running: bool = False
    # None for a unit that cannot be enabled or disabled.
    enabled: bool | None = False
    masked: bool = False


def unit_name(name: str) -> str:
    return name if name.rpartition(".")[2] in _KINDS and "." in name else f"{name}.service"


def _script(name: str) -> str:
    return f"/etc/init.d/{name.removesuffix('.service')}"


class Services:
    def __init__(self, minion: "Minion") -> None:
        self._shell = minion.shell
        self._booted = Path("/run/systemd/system").is_dir()

    def _uses_script(self, name: str) -> bool:
        return not self._booted and os.access(_script(name), os.X_OK)

    def _properties(self, name: str) -> dict[str, str]:
        wanted = "--property=LoadState,ActiveState,NeedDaemonReload"
        lines = self._shell.check("systemctl", "show", wanted, unit_name(name)).splitlines()
        return dict(line.partition("=")[::2] for line in lines)

    def look(self, name: str) -> Service | None:
        if self._uses_script(name):
            enabled = any(Path("/etc").glob(f"rc[2-5].d/S??{name.removesuffix('.service')}"))
            return Service(self._shell.ask(_script(name), "status").retcode == 0, enabled)
        if not which("systemctl"):
            return None
        now = self._properties(name) if self._booted else {}
        at_boot = self._shell.ask("systemctl", "is-enabled", unit_name(name)).stdout
        running = now.get("ActiveState") in ("active", "reloading")
        if at_boot in ("", "not-found") and now.get("LoadState") != "loaded" and not running:
            return None
        return Service(running, _ENABLED.get(at_boot), at_boot.startswith("masked"))

    def check_can_start(self, name: str) -> None:
        if not (self._booted or self._uses_script(name)):
            raise StateFailed(f"systemd does not run here, and there is no {_script(name)}")

    def act(self, verb: str, name: str) -> None:
        """`verb` is one of systemctl's."""
        if self._uses_script(name) and verb in ("enable", "disable"):
            self._shell.check("update-rc.d", Path(_script(name)).name, "defaults")
            self._shell.check("update-rc.d", Path(_script(name)).name, verb)
        elif self._uses_script(name) and verb not in ("mask", "unmask"):
            self._shell.check(_script(name), "force-reload" if verb == "reload-or-restart" else verb)
        else:
            if self._booted and self._properties(name).get("NeedDaemonReload") == "yes":
                self._shell.check("systemctl", "daemon-reload")
            try:
                self._shell.check("systemctl", verb, unit_name(name))
            except StateFailed as error:
                raise StateFailed(f"{error}{self.last_words(name)}") from None

    def last_words(self, name: str) -> str:
        if not (self._booted and which("journalctl")):
            return ""
        log = self._shell.ask(
            "journalctl", "--quiet", "--output=cat", "--lines=10", f"--unit={unit_name(name)}"
        )
        return log.stdout and f"\n{log.stdout}"
