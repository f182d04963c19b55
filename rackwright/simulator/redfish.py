"""Redfish BMCs on loopback: as much of the protocol as power, boot device and identity need."""

import base64
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

_SYSTEMS = "/redfish/v1/Systems"
_USERNAME = "operator"


@dataclass
class System:
    name: str
    password: str
    serial: str
    macs: list[str]
    on_network_boot: Callable[[], None] = lambda: None
    powered: bool = False
    boot_override: str = "None"
    commands: list[str] = field(default_factory=list)  # All that it was told to do, in order.

    def reset(self, kind: str) -> None:
        self.commands.append(kind)
        was_on, self.powered = self.powered, kind == "On"
        if self.powered and not was_on:
            from_network, self.boot_override = self.boot_override == "Pxe", "None"
            if from_network:
                threading.Thread(target=self.on_network_boot, daemon=True).start()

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
                "BootSourceOverrideTarget@Redfish.AllowableValues": ["None", "Pxe", "Hdd"],
            },
            "EthernetInterfaces": {"@odata.id": f"{path}/EthernetInterfaces"},
            "Actions": {"#ComputerSystem.Reset": reset},
        }
        return {
            path: system,
            f"{path}/EthernetInterfaces": {"Members": [{"@odata.id": nic} for nic in nics]},
            **nics,
        }


class RedfishServer(ThreadingHTTPServer):
    """One port answers for many systems, each with its own password, as a blade chassis does."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.systems: dict[str, System] = {}
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def add(self, system: System) -> dict[str, str]:
        """Returns the driver_info that reaches it."""
        self.systems[system.name] = system
        return {
            "redfish_address": f"http://127.0.0.1:{self.server_port}",
            "redfish_system_id": f"{_SYSTEMS}/{system.name}",
            "redfish_username": _USERNAME,
            "redfish_password": system.password,
        }

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: RedfishServer

    def do_GET(self) -> None:
        path = self.path.rstrip("/")
        if path == "/redfish/v1":
            self._reply(
                200, {"Id": "RootService", "RedfishVersion": "1.6.0", "Systems": {"@odata.id": _SYSTEMS}}
            )
        elif path == _SYSTEMS:
            self._reply(
                200, {"Members": [{"@odata.id": f"{_SYSTEMS}/{name}"} for name in self.server.systems]}
            )
        elif system := self._system():
            document = system.documents().get(path)
            self._reply(200 if document else 404, document)

    def do_PATCH(self) -> None:
        body = self._body()
        if system := self._system():
            system.boot_override = body["Boot"]["BootSourceOverrideTarget"]
            system.commands.append(system.boot_override)
            self._reply(204)

    def do_POST(self) -> None:
        body = self._body()
        if system := self._system():
            system.reset(body["ResetType"])
            self._reply(204)

    def log_message(self, format: str, *args: Any) -> None:
        """The default prints every request."""

    def _system(self) -> System | None:
        """Replies with the refusal if it returns None."""
        system = self.server.systems.get(self.path.removeprefix(f"{_SYSTEMS}/").partition("/")[0])
        if system is None:
            self._reply(404)
        elif (
            self.headers["Authorization"]
            != "Basic " + base64.b64encode(f"{_USERNAME}:{system.password}".encode()).decode()
        ):
            self._reply(401)
        else:
            return system
        return None

    def _body(self) -> Any:
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _reply(self, status: int, document: object = None) -> None:
        body = b"" if document is None else json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
