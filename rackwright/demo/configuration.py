"""The demo's middle: GPU hosts converge before they get work, and all hosts are configured."""

from typing import Any

from rackwright.client import Client
from rackwright.demo.machines import GPU_POOL
from rackwright.demo.narrator import DemoFailed, Narrator
from rackwright.procedures import state_runs
from rackwright.simulator.rack import Rack
from rackwright_common.remote import RemoteError

_ONE_GPU = {"resources": {"PGPU": 1}, "dry_run": True}


def configure(narrator: Narrator, client: Client, rack: Rack) -> None:
    narrator.chapter(
        "Configure from SLS files (real state engine; this tree writes only in the state folder)"
    )
    _converge_gpu_hosts(narrator, client, rack)
    _apply(narrator, client, "First run")
    if _apply(narrator, client, "Second run"):
        raise DemoFailed("The second run should have changed nothing.")


def _converge_gpu_hosts(narrator: Narrator, client: Client, rack: Rack) -> None:
    pool = [machine for machine in rack.machines if machine.model.gpus]
    narrator.say(
        f"The aggregate {GPU_POOL} requires a highstate, so its hosts began one on joining. "
        "That waits for their simulated driver, and meanwhile a request for a GPU is refused."
    )
    try:
        client.call("placement", "POST", "/schedule", _ONE_GPU)
    except RemoteError as refusal:
        if refusal.status != 409:
            raise
        narrator.say(f"why: {refusal.message}", depth=2)
    else:
        raise DemoFailed("A GPU was offered before its host had converged.")
    for machine in pool:
        (machine.state_dir / "driver.loaded").touch()

    def converged() -> int:
        standings = list(client.each("state", "/v1/hosts", "hosts"))
        if failed := next(
            (each for each in standings if each["highstate_at"] and not each["converged"]), None
        ):
            raise _failure(client, {"uuid": failed["highstate_job"]}, failed["name"])
        return sum(each["converged"] for each in standings)

    narrator.wait("GPU hosts converged, and open for work", len(pool), converged)
    settings = (pool[0].state_dir / "etc/gpu.conf").read_text().splitlines()
    narrator.say(f"from its inspected hardware and its own pillar: {', '.join(settings)}", depth=2)


def _apply(narrator: Narrator, client: Client, label: str) -> int:
    job = state_runs.start(client, "/v1/jobs", {"target": "*"})
    looks, size = state_runs.progress(client, job), len(job["hosts"])

    def ended() -> int:
        look = next(looks, None)
        return size - sum(look["counts"].get(status, 0) for status in state_runs.UNFINISHED) if look else size

    narrator.wait(f"{label} of state apply '*'", size, ended)
    hosts = state_runs.look(client, job)["hosts"]
    if failed := next((host for host in hosts if host["status"] != "succeeded"), None):
        raise _failure(client, job, failed["name"])
    changed: int = sum(host["changed"] for host in hosts)
    narrator.say(f"{sum(host['total'] for host in hosts)} states, {changed} changed", depth=2)
    return changed


def _failure(client: Client, job: state_runs.Job, name: str) -> DemoFailed:
    result: dict[str, Any] = state_runs.results(client, job, {name})[name]
    return DemoFailed(f"The states of {name} are {result['status']}: {result['error'] or result['states']}")
