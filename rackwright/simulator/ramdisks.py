"""As much of ironic-python-agent as a deploy and a cleaning use. It really downloads the image."""

import base64
import hashlib
import io
import tarfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests

from rackwright.simulator import disks
from rackwright.simulator.json_server import JsonHandler, JsonServer
from rackwright_common.remote import direct_session

_PAUSE, _DOWNLOAD_TRIES = 0.5, 60


@dataclass
class Behaviour:
    """What a test may change."""

    boots: bool = True
    failures: dict[str, str] = field(default_factory=dict)  # By command.
    around_call: Callable[[str], AbstractContextManager[object]] = nullcontext
    around_work: Callable[[str], AbstractContextManager[object]] = nullcontext


class Ramdisk:
    """One boot."""

    def __init__(self, inventory: dict[str, Any], disk: disks.Disk, behaviour: Behaviour) -> None:
        self.inventory, self.disk, self.behaviour = inventory, disk, behaviour
        self.commands: list[dict[str, Any]] = []
        self.root_device: object = None
        self.is_on, self._news, self._lock = True, threading.Event(), threading.Lock()

    def run(self, api: str, server: "RamdiskServer") -> None:
        macs = ",".join(nic["mac_address"] for nic in self.inventory["interfaces"])
        told = self._patiently("lookup", "GET", f"{api}/v1/lookup", params={"addresses": macs})
        if not told or len(token := told.json()["config"]["agent_token"]) < 32:
            return  # As the agent does, it gives up for good if the token is taken.
        server.ramdisks[token] = self
        beat = {"callback_url": f"http://127.0.0.1:{server.server_port}", "agent_token": token}
        while self._patiently(
            "heartbeat", "POST", f"{api}/v1/heartbeat/{told.json()['node']['uuid']}", json=beat
        ):
            self._news.wait(told.json()["config"]["heartbeat_timeout"] / 2)
            self._news.clear()
        del server.ramdisks[token]

    def switch_off(self) -> None:
        self.is_on = False
        self._news.set()

    def execute(self, name: str, parameters: dict[str, Any]) -> dict[str, Any] | None:
        """None if it is busy."""
        command = {"command_name": name.partition(".")[2], "command_status": "RUNNING"}
        with self._lock:
            if self.commands and self.commands[-1]["command_status"] == "RUNNING":
                return None
            self.commands.append(command)
        if name in ("standby.prepare_image", "image.install_bootloader", "clean.execute_clean_step"):
            threading.Thread(target=self._work, args=(name, parameters, command, True), daemon=True).start()
        else:
            self._work(name, parameters, command, False)
        return command

    def _work(self, name: str, parameters: dict[str, Any], command: dict[str, Any], tells: bool) -> None:
        try:
            with self.behaviour.around_work(name):
                if failure := self.behaviour.failures.get(name):
                    raise ValueError(failure)
                result = self._result(name, **parameters)
            command.update(command_result=result, command_status="SUCCEEDED")
        except (ValueError, OSError) as error:
            command.update(
                command_error={"message": "Failed", "details": str(error)}, command_status="FAILED"
            )
        if tells:
            self._news.set()

    def _result(self, name: str, **given: Any) -> object:
        if name == "poll.get_hardware_info":
            return self.inventory
        if name == "log.collect_system_logs":
            with tarfile.open(fileobj=(logs := io.BytesIO()), mode="w:gz") as archive:
                archive.addfile(tarfile.TarInfo("journal"))
            return {"system_logs": base64.b64encode(logs.getvalue()).decode()}
        if name == "deploy.get_deploy_steps":
            self.root_device = given["node"]["instance_info"]["root_device"]
        elif name == "standby.prepare_image":
            self._write(**given)
        elif name == "clean.execute_clean_step":
            self.disk.erase(given["step"]["step"])
        return {}

    def _write(self, image_info: dict[str, Any], configdrive: str | None) -> None:
        url, algorithm, wanted = image_info["urls"][0], *_expected(image_info)
        self.disk.erase("write")
        for tries_left in reversed(range(_DOWNLOAD_TRIES)):
            try:
                found = _checksum(url, algorithm)
                break
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not (tries_left and self.is_on):
                    raise
                threading.Event().wait(_PAUSE)
        if found != wanted:
            raise ValueError(f"The image's checksum is {found}, not {wanted}")
        self.disk.written, self.disk.config_drive = found, disks.files_of(configdrive) if configdrive else {}

    def _patiently(self, call: str, method: str, url: str, **more: Any) -> requests.Response | None:
        while self.is_on:
            with suppress(OSError), self.behaviour.around_call(call), direct_session() as session:
                if reply := session.request(method, url, timeout=60, **more):
                    return reply
            self._news.wait(_PAUSE)
        return None


def _expected(image_info: dict[str, Any]) -> tuple[str, str]:
    if "checksum" not in image_info:
        return image_info["os_hash_algo"], image_info["os_hash_value"]
    with direct_session() as session:
        lines = session.get(image_info["checksum"], timeout=60).text.splitlines()
    name = urlsplit(image_info["urls"][0]).path.rpartition("/")[2]
    if not (listed := [line.split()[0] for line in lines if line.endswith(name)]):
        raise ValueError(f"The file of checksums does not list {name}")
    return f"sha{4 * len(listed[0])}", listed[0]


def _checksum(url: str, algorithm: str) -> str:
    with direct_session() as session, session.get(url, stream=True, timeout=300) as reply:
        reply.raise_for_status()
        digest = hashlib.new(algorithm)
        for part in reply.iter_content(2**18):
            digest.update(part)
    return digest.hexdigest()


class RamdiskServer(JsonServer):
    """One port answers for all ramdisks, which it tells apart by their tokens."""

    def __init__(self) -> None:
        self.ramdisks: dict[str, Ramdisk] = {}
        super().__init__(_Handler)


class _Handler(JsonHandler):
    server: RamdiskServer

    def do_GET(self) -> None:  # noqa: N802
        if ramdisk := self._ramdisk():
            self.reply(200, {"commands": [dict(each) for each in ramdisk.commands]})

    def do_POST(self) -> None:  # noqa: N802
        body = self.body()
        if ramdisk := self._ramdisk():
            with ramdisk.behaviour.around_call(body["name"]):
                command = ramdisk.execute(body["name"], body["params"])
            self.reply(200 if command else 409, dict(command or {"faultstring": "Agent is busy"}))

    def _ramdisk(self) -> Ramdisk | None:
        """One that is off hangs up without a word."""
        ramdisk = self.server.ramdisks.get(parse_qs(urlsplit(self.path).query)["agent_token"][0])
        return ramdisk if ramdisk and ramdisk.is_on else None
