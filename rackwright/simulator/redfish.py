"""Redfish BMCs on loopback: as much of the protocol as power, booting and identity need."""

import base64
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from rackwright.simulator.json_server import JsonHandler, JsonServer

_SYSTEMS = "/redfish/v1/Systems"
_USERNAME = "operator"


@dataclass
class System:
    name: str
    password: str
    serial: str
    macs: list[str]
    on_network_boot: Callable[[], None] = lambda: None
    on_other_boot: Callable[[str | None], None] = lambda cd: None  # From the CD at this URL, or the disk.
    on_power_off: Callable[[], None] = lambda: None
    around_change: Callable[[str], AbstractContextManager[object]] = nullcontext  # For tests to hold one up.
    powered: bool = False
    boot_override: str = "None"
    cd: str | None = None
    commands: list[str] = field(default_factory=list)  # All that it was told to do, in order.

    def reset(self, kind: str) -> None:
        self.commands.append(kind)
        was_on, self.powered = self.powered, kind == "On"
        if self.powered and not was_on:
            device, self.boot_override = self.boot_override, "Hdd" if self.boot_override == "Hdd" else "None"
            if device == "Pxe":
                threading.Thread(target=self.on_network_boot, daemon=True).start()
            else:
                cd = self.cd if device == "Cd" else None
                threading.Thread(target=self.on_other_boot, args=(cd,), daemon=True).start()
        elif was_on and not self.powered:
            self.on_power_off()

    def documents(self) -> dict[str, dict[str, Any]]:
        path = f"{_SYSTEMS}/{self.name}"
        nics = {
            f"{path}/EthernetInterfaces/{n}": {"Id": str(n), "MACAddress": mac}
            for n, mac in enumerate(self.macs)
        }
        reset = {
            "target": f"{path}/Actions/ComputerSystem.Reset",
            "ResetType@Redfish.AllowableValues": ["On", "ForceOff"],
        }
        system = {
            "Id": self.name,
            "SerialNumber": self.serial,
            "PowerState": "On" if self.powered else "Off",
            "Boot": {
                "BootSourceOverrideTarget": self.boot_override,
                "BootSourceOverrideTarget@Redfish.AllowableValues": ["None", "Pxe", "Hdd", "Cd"],
            },
            "EthernetInterfaces": {"@odata.id": f"{path}/EthernetInterfaces"},
            "VirtualMedia": {"@odata.id": f"{path}/VirtualMedia"},
            "Actions": {"#ComputerSystem.Reset": reset},
        }
        drive = f"{path}/VirtualMedia/Cd"
        actions = {
            f"#VirtualMedia.{name}": {"target": f"{drive}/{name}"} for name in ("InsertMedia", "EjectMedia")
        }
        return {
            path: system,
            f"{path}/VirtualMedia": {"Members": [{"@odata.id": drive}]},
            drive: {
                "Id": "Cd",
                "Name": "CD",
                "MediaTypes": ["CD"],
                "Inserted": bool(self.cd),
                "Actions": actions,
            },
            f"{path}/EthernetInterfaces": {"Members": [{"@odata.id": nic} for nic in nics]},
            **nics,
        }


class RedfishServer(JsonServer):
    """One port answers for many systems, each with its own password, as a blade chassis does."""

    def __init__(self) -> None:
        self.systems: dict[str, System] = {}
        super().__init__(_Handler)

    def add(self, system: System) -> dict[str, str]:
        """Returns the driver_info that reaches it."""
        self.systems[system.name] = system
        return {
            "redfish_address": f"http://127.0.0.1:{self.server_port}",
            "redfish_system_id": f"{_SYSTEMS}/{system.name}",
            "redfish_username": _USERNAME,
            "redfish_password": system.password,
        }


class _Handler(JsonHandler):
    server: RedfishServer

    def do_GET(self) -> None:  # noqa: N802
        path = self.path.rstrip("/")
        if path == "/redfish/v1":
            self.reply(
                200, {"Id": "RootService", "RedfishVersion": "1.6.0", "Systems": {"@odata.id": _SYSTEMS}}
            )
        elif path == _SYSTEMS:
            self.reply(
                200, {"Members": [{"@odata.id": f"{_SYSTEMS}/{name}"} for name in self.server.systems]}
            )
        elif system := self._system():
            document = system.documents().get(path)
            self.reply(200 if document else 404, document)

    def do_PATCH(self) -> None:  # noqa: N802
        body = self.body()
        if system := self._system():
            with system.around_change(target := body["Boot"]["BootSourceOverrideTarget"]):
                system.boot_override = target
                system.commands.append(target)
            self.reply(204)

    def do_POST(self) -> None:  # noqa: N802
        body = self.body()
        if system := self._system():
            with system.around_change(action := body.get("ResetType") or self.path.rpartition("/")[2]):
                if "ResetType" in body:
                    system.reset(action)
                else:
                    system.cd = body.get("Image")
                    system.commands.append(action)
            self.reply(204)

    def _system(self) -> System | None:
        """Replies with the refusal if it returns None."""
        system = self.server.systems.get(self.path.removeprefix(f"{_SYSTEMS}/").partition("/")[0])
        if system is None:
            self.reply(404)
        elif (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"{_USERNAME}:{system.password}".encode()).decode()
        ):
            self.reply(401)
        else:
            return system
        return None
