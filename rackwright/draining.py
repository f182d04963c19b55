"""Emptying a host, through the public APIs. It keeps no state, so it can be stopped and run again."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from rackwright.client import Client, segment
from rackwright_common import durations
from rackwright_common.remote import RemoteError

_POLL_SECONDS = 1.0
_RETRY_SECONDS = 15.0  # Room may come. Each refusal is recorded, so the pauses grow.
_MOST_MOVES = 2  # Of one server. A cold one that fails restarts its guest.
_MOVING = "MIGRATING", "RESIZE"


class Terms(NamedTuple):
    deadline: int
    cold: bool
    parallel: int
    reason: str


class Drain:
    def __init__(self, client: Client, name: str, terms: Terms, say: Callable[[str], None]) -> None:
        self._client, self._terms, self._say = client, terms, say
        self._host = client.call("placement", "GET", f"/hosts/{segment(name)}")
        self._names: dict[str, str] = {}
        self._left: dict[str, str] = {}  # What each server that is still here waits for.
        self._refusals: dict[str, tuple[float, str]] = {}
        self._moves: dict[str, int] = {}
        self._others: list[str] = []
        self._began = time.monotonic()

    def run(self) -> bool:
        name, give_up_at = self._host["name"], self._began + self._terms.deadline
        if self._host["enabled"]:
            change = {"enabled": False, "disabled_reason": self._terms.reason}
            self._client.call("placement", "PATCH", f"/hosts/{self._host['uuid']}", change)
            self._say(f"Disabled {name}.")
        while not self._is_empty():
            if time.monotonic() >= give_up_at:
                self._say(
                    f"{name} is not empty after {durations.spelled(self._terms.deadline)}. It stays disabled."
                )
                for uuid, why in self._left.items():
                    self._say(f"  {self._names[uuid]} ({uuid}): {why}")
                for uuid in self._others:
                    self._say(f"  consumer {uuid}: it has a claim there")
                return False
            time.sleep(_POLL_SECONDS)
        self._say(f"{name} is empty. To use it again: rackwright host enable {name}")
        return True

    def _is_empty(self) -> bool:
        try:
            self._advance()
            before, self._others = self._others, [] if self._left else self._consumers()
        except RemoteError as error:
            if not error.may_pass:
                raise
            self._say(f"Trying again. {error.message}")
            return False
        if self._others and not before:
            self._say(f"Waiting for claims to be released: {len(self._others)}.")
        return not (self._left or self._others)

    def _advance(self) -> None:
        name = self._host["name"]
        servers = {
            each["id"]: each for each in self._each("/servers/detail", "servers", host=name, all_tenants=True)
        }
        # A server whose cold move is under way is already listed on its target.
        for status in ("post-migrating", "finished"):
            for move in self._each("/os-migrations", "migrations", source_compute=name, status=status):
                if server := self._server(move["instance_uuid"]):
                    servers[server["id"]] = server | {"move": move}
        self._names |= {uuid: server["name"] for uuid, server in servers.items()}
        room, left = self._terms.parallel - sum(each["status"] in _MOVING for each in servers.values()), {}
        for uuid, server in servers.items():
            left[uuid], has_begun = self._step(server, may_begin=room > 0)
            room -= has_begun
        for uuid in self._left.keys() - left.keys():
            there = (self._server(uuid) or {}).get("OS-EXT-SRV-ATTR:host")
            self._say(f"[{len(left)} left] {self._names[uuid]}: {f'now on {there}' if there else 'gone'}")
        for uuid, why in left.items():
            if why != self._left.get(uuid):
                self._say(f"[{len(left)} left] {self._names[uuid]}: {why}")
        self._left = left

    def _step(self, server: Mapping[str, Any], *, may_begin: bool) -> tuple[str, bool]:
        uuid, status = server["id"], server["status"]
        if status == "VERIFY_RESIZE":
            if server.get("move", {}).get("migration_type") != "migration":
                return "waiting for its user to confirm or revert its resize", False
            return self._act(uuid, {"confirmResize": None}) or "moving cold", False
        if status in _MOVING:
            return "moving live" if status == "MIGRATING" else "moving cold", False
        if status not in ("ACTIVE", "SHUTOFF") or server["OS-EXT-STS:task_state"]:
            return self._why_busy(server), False
        if status == "ACTIVE" and not server["config_drive"]:
            return "waiting for its lease to end", False
        if self._moves.get(uuid, 0) >= _MOST_MOVES:
            return f"its move failed twice. {self._last_failure(uuid)}", False
        retry_at, refusal = self._refusals.get(uuid, (0.0, "waiting its turn"))
        return (
            self._move(uuid, is_running=status == "ACTIVE")
            if may_begin and time.monotonic() >= retry_at
            else (refusal, False)
        )

    def _why_busy(self, server: Mapping[str, Any]) -> str:
        if server["status"] == "REVERT_RESIZE":
            return f"coming back. {self._last_failure(server['id'])}".rstrip()
        if server["status"] == "ERROR":
            return f"it is in ERROR. {server['fault']['message']}"
        return "waiting for its build, reboot, start, stop or deletion to end"

    def _last_failure(self, uuid: str) -> str:
        return next(
            (each["reason"] or "" for each in self._each("/os-migrations", "migrations", instance_uuid=uuid)),
            "",
        )

    def _move(self, uuid: str, *, is_running: bool) -> tuple[str, bool]:
        ways: dict[str, Mapping[str, Any]] = (
            {"live": {"os-migrateLive": {"block_migration": "auto"}}} if is_running else {}
        )
        ways |= {"cold": {"migrate": None}} if self._terms.cold or not is_running else {}
        for way, action in ways.items():
            if not (refusal := self._act(uuid, action)):
                self._moves[uuid] = self._moves.get(uuid, 0) + 1
                return f"moving {way}", True
        is_only_live = "cold" not in ways and "its host " not in str(refusal)
        why = f"{refusal}{' (--cold would restart it elsewhere.)' * is_only_live}"
        self._refusals[uuid] = (
            (now := time.monotonic()) + min(max(_RETRY_SECONDS, now - self._began), 600),
            why,
        )
        return why, False

    def _act(self, uuid: str, action: Mapping[str, Any]) -> str | None:
        """Returns the refusal."""
        try:
            self._client.call("compute", "POST", f"/servers/{uuid}/action", action)
        except RemoteError as error:
            if error.status not in (400, 404, 409):
                raise
            return error.message
        return None

    def _each(self, path: str, key: str, **query: object) -> list[Any]:
        return list(self._client.each("compute", path, key, **query))

    def _server(self, uuid: str) -> Any:
        try:
            return self._client.call("compute", "GET", f"/servers/{uuid}")["server"]
        except RemoteError as error:
            if error.status != 404:
                raise
            return None

    def _consumers(self) -> list[str]:
        """Claims that were made through Placement, and those that the host has yet to let go of."""
        call, found = self._client.call, set()
        for provider in call("placement", "GET", "/resource_providers", in_tree=self._host["uuid"])[
            "resource_providers"
        ]:
            found.update(
                call("placement", "GET", f"/resource_providers/{provider['uuid']}/allocations")["allocations"]
            )
        return sorted(found)
