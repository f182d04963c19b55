"""Following a state job through the State API, for the command line and the demo."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from rackwright.client import Client
from rackwright_common.remote import RemoteError

UNFINISHED = ("pending", "running")
_OUTAGE_PATIENCE = 60


def follow(client: Client, job: Mapping[str, Any], timeout: float | None = None) -> Iterator[dict[str, Any]]:
    """Each host's summary and result as it ends. Last come the hosts that are down or out of time."""
    give_up_at, pause = time.monotonic() + (timeout or float("inf")), 0.05
    reported: set[str] = set()
    while True:
        for host in job["hosts"]:
            if host["status"] not in UNFINISHED and host["name"] not in reported:
                reported.add(host["name"])
                yield host | _get(client, job["uuid"], f"/hosts/{host['name']}")
        waiting = [host for host in job["hosts"] if host["name"] not in reported]
        if not any(host["up"] for host in waiting) or time.monotonic() > give_up_at:
            yield from (host | {"states": None, "error": None} for host in waiting)
            return
        time.sleep(pause)
        pause = min(pause * 1.3, 1.0)
        job = _get(client, job["uuid"])


def _get(client: Client, job_uuid: str, part: str = "") -> Any:
    """The job outlasts a restart of the server, so following it does too."""
    give_up_at = time.monotonic() + _OUTAGE_PATIENCE
    while True:
        try:
            return client.call("state", "GET", f"/v1/jobs/{job_uuid}{part}")
        except RemoteError as error:
            if not error.may_pass or time.monotonic() > give_up_at:
                advice = f"The job goes on: see 'rackwright state show {job_uuid}'."
                raise RemoteError(f"{error} {advice}", status=error.status) from error
        time.sleep(0.5)
