"""Emptying a host, through the public APIs. It keeps no state, so it can be stopped and run again."""

import time
from collections.abc import Callable
from typing import NamedTuple

from rackwright.client import Client, segment
from rackwright_common import durations
from rackwright_common.remote import RemoteError

_POLL_SECONDS = 1.0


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
        self._say(f"{name} is empty.")
        return True

    def _is_empty(self) -> bool:
        try:
            before = self._others
            self._advance()
        except RemoteError as error:
            if not error.may_pass:
                raise
            self._say(f"Trying again. {error.message}")
            return False
        if self._others and not before:
            self._say(f"Waiting for claims to be released: {len(self._others)}.")
        return not (self._left or self._others)

    def _advance(self) -> None:
        terms = self._terms
        asked = {"cold": terms.cold, "parallel": terms.parallel, "elapsed": time.monotonic() - self._began}
        found = self._client.call("compute", "POST", f"/os-hosts/{self._host['uuid']}/drain", asked)["left"]
        self._names |= {each["id"]: each["name"] for each in found}
        left = {each["id"]: each["why"] for each in found if each["name"] is not None}
        for uuid in self._left.keys() - left.keys():
            there = self._host_of(uuid)
            self._say(f"[{len(left)} left] {self._names[uuid]}: {f'now on {there}' if there else 'gone'}")
        for uuid, why in left.items():
            if why != self._left.get(uuid):
                self._say(f"[{len(left)} left] {self._names[uuid]}: {why}")
        self._left, self._others = left, [each["id"] for each in found if each["id"] not in left]

    def _host_of(self, uuid: str) -> str | None:
        try:
            return str(
                self._client.call("compute", "GET", f"/servers/{uuid}")["server"]["OS-EXT-SRV-ATTR:host"]
            )
        except RemoteError as error:
            if error.status != 404:
                raise
            return None
