"""Taking a host out of the site, through the public APIs. It can be stopped and run again."""

import time
from collections.abc import Callable
from typing import Any

from rackwright.client import Client, segment
from rackwright.procedures.draining import Drain, Terms
from rackwright_common.errors import Conflict
from rackwright_common.remote import RemoteError

_POLL_SECONDS = 1.0
_TASK = "OS-EXT-STS:task_state"
Say = Callable[[str], None]


def retire(client: Client, name: str, terms: Terms, *, is_dead: bool, say: Say) -> bool:
    """Returns whether it is gone. Nothing is deleted to get there."""
    host = client.call("placement", "GET", f"/hosts/{segment(name)}")
    give_up_at, name = time.monotonic() + terms.deadline, host["name"]
    if is_dead and host["up"]:
        raise Conflict(f"{name} is up, so it is not dead. Leave out --dead, or power it off and wait.")
    if is_dead:
        client.call("identity", "DELETE", f"/hosts/{host['uuid']}/credential")
        client.call("compute", "PUT", f"/os-services/{host['uuid']}", {"forced_down": True})
        say(f"Revoked {name}, and forced it down.")
        if not _evacuate(client, name, give_up_at, say):
            say(f"{name} stays until its servers are gone. Make room or delete them, and run this again.")
            return False
    elif host["up"] and not Drain(client, name, terms, say).run():
        return False
    while refusal := _remove(client, host["uuid"]):
        if not (is_dead or host["up"]):
            raise Conflict(
                f"{name} is down, and may still be running its workloads. Once you have made sure that it "
                "is off for good, add --dead, which rebuilds them elsewhere."
            )
        if time.monotonic() > give_up_at:
            raise refusal
        time.sleep(_POLL_SECONDS)
    say(f"Retired {name}. Its history stays: rackwright event list {name}")
    return True


def _evacuate(client: Client, name: str, give_up_at: float, say: Say) -> bool:
    def moving(uuid: str) -> bool:
        server = client.call("compute", "GET", f"/servers/{uuid}")["server"]
        if not (task := server[_TASK]):
            outcome = server.get("fault", {}).get("message") or f"it is on {server['OS-EXT-SRV-ATTR:host']}."
            say(f"{server['name']}: {outcome}")
        return bool(task)

    def left() -> list[Any]:
        listed = client.each("compute", "/servers/detail", "servers", host=name, all_tenants=1)
        return [server for server in listed if server[_TASK] != "deleting"]

    awaited = []
    for server in left():
        try:
            client.call("compute", "POST", f"/servers/{server['id']}/action", {"evacuate": {}})
            say(f"{server['name']} is being rebuilt elsewhere.")
            awaited.append(server["id"])
        except RemoteError as error:
            say(error.message)
    while (awaited := list(filter(moving, awaited))) and time.monotonic() < give_up_at:
        time.sleep(_POLL_SECONDS)
    return not left()


def _remove(client: Client, uuid: str) -> RemoteError | None:
    try:
        client.call("identity", "DELETE", f"/hosts/{uuid}")
    except RemoteError as error:
        if error.status != 409:
            raise
        return error
    return None
