"""Starting and following jobs through the State API, for the command line and the demo."""

import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from rackwright.client import Client, segment
from rackwright_common.remote import RemoteError
from state_api.host.protocol import applies_states

Job = Mapping[str, Any]
UNFINISHED = ("waiting", "draining", "pending", "running", "rebooting", "checking")
_OUTAGE_PATIENCE = 60
_SILENCE = 12  # Longer than an agent waits before it tries again.
_FEW = 10  # More results than this are fetched by the page.


def start(client: Client, path: str, body: Mapping[str, Any]) -> Job:
    """The job's id is made here, so a request whose reply was lost can be repeated and starts nothing new."""
    client.sign_in()  # If no server is there, say so at once.
    ident = str(uuid.uuid4())
    advice = f"The job may have begun: see 'rackwright job show {ident[:8]}'."
    job: Job = _patiently(client, advice, "POST", path, {**body, "uuid": ident})
    return job


def look(client: Client, job: Job, hosts: str = "all") -> Job:
    found: Job = _get(client, job, f"?hosts={hosts}")
    return found


def progress(
    client: Client, job: Job, timeout: float | None = None, *, waits_for_absent: bool = False
) -> Iterator[Job]:
    """The job as it goes, until it ends or only silent hosts are left. It lists some hosts at work."""
    began = moved = time.monotonic()
    # A host begins any other function at once. A state run may be waiting for the one before it.
    begins_at_once = not (job["rollout"] or applies_states(job["function"]) or timeout or waits_for_absent)
    while True:
        yield job
        counts, now = job["counts"], time.monotonic()
        left = sum(counts.get(status, 0) for status in UNFINISHED)
        is_silent = begins_at_once and left == counts.get("pending") and now - moved > _SILENCE
        if (
            left <= (0 if waits_for_absent else job["away"])
            or is_silent
            or (timeout and now - began > timeout)
        ):
            return
        time.sleep(min(max((now - began) / 20, 0.03, left / 10_000), 1))
        job = look(client, job, "active" if left <= _FEW or (job["rollout"] and left <= 1000) else "none")
        moved = moved if job["counts"] == counts else time.monotonic()


def results(client: Client, job: Job, names: set[str] | None = None) -> dict[str, Any]:
    """In full, by name: those of these hosts at least, or of all."""
    if names is not None and len(names) <= _FEW:
        return {name: _get(client, job, f"/hosts/{segment(name)}") for name in names}
    found: dict[str, Any] = {}
    marker = ""
    while True:
        page = _get(client, job, f"/hosts{marker}")
        found |= {each["name"]: each for each in page["results"]}
        if not page["next"]:
            return found
        marker = f"?marker={segment(page['results'][-1]['name'])}"


def _get(client: Client, job: Job, part: str) -> Any:
    advice = f"The job goes on: see 'rackwright job follow {job['uuid'][:8]}'."
    return _patiently(client, advice, "GET", f"/v1/jobs/{job['uuid']}{part}")


def _patiently(client: Client, advice: str, method: str, path: str, body: object = None) -> Any:
    """A job outlasts a restart of the server, so following it does too."""
    give_up_at = time.monotonic() + _OUTAGE_PATIENCE
    while True:
        try:
            return client.call("state", method, path, body)
        except RemoteError as error:
            if not error.may_pass:
                raise
            if time.monotonic() > give_up_at:
                raise RemoteError(f"{error} {advice}", status=error.status) from error
        time.sleep(0.5)
