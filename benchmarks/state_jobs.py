"""A highstate on real agents beside salt-master and its minions, and a job on simulated agents."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import swarm
from benchmarks.startup import ENVIRONMENT, RACKWRIGHT
from benchmarks.states import SLS, TEMPLATE
from benchmarks.targets import report
from rackwright.simulator import hardware
from tests.harness.api import User
from tests.harness.commands import ROOT, free_port
from tests.harness.site import write_files
from tests.harness.waiting import until

HOSTS, STATES, RUNS, SWARM = 20, 100, 5, 2000
NAMES = [f"host{number:02d}" for number in range(HOSTS)]
SALT = ROOT / ".venv-salt3008/bin"


class Fleet(NamedTuple):
    name: str
    highstate: list[object]
    server: psutil.Process
    agents: list[psutil.Process]


@contextmanager
def daemon(log: Path, *command: object) -> Iterator[psutil.Process]:
    with log.open("wb") as file:
        process = psutil.Popen(list(map(str, command)), stdout=file, stderr=file, env=ENVIRONMENT)
    try:
        yield process
    finally:
        for each in family(process):
            each.kill()
        process.wait()


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def output_of(command: Sequence[object]) -> Any:
    done = subprocess.run(list(map(str, command)), capture_output=True, env=ENVIRONMENT)
    return json.loads(done.stdout) if done.returncode == 0 else None


def write_trees(folder: Path) -> None:
    files = {
        "states/top.sls": "base: {'*': [main]}",
        "states/main.sls": SLS.format(count=STATES, work=f"{folder}/work/{{{{ grains.id }}}}"),
        "states/app.conf.jinja": TEMPLATE,
        "pillar/top.sls": "base: {'*': [peers]}",
        "pillar/peers.sls": "peers: [a, b, c]",
    }
    write_files(folder, files | {f"work/{name}/.keep": "" for name in NAMES})


@contextmanager
def serving(folder: Path) -> Iterator[tuple[psutil.Process, User, int]]:
    port = free_port()
    with daemon(
        folder / "log", RACKWRIGHT, "serve", "--state-dir", folder, "--listen", f"127.0.0.1:{port}"
    ) as server:
        until(lambda: "erving" in (folder / "log").read_text())
        yield server, User.admin_of(folder), port


def start_rackwright(stack: ExitStack, folder: Path) -> Fleet:
    server, admin, port = stack.enter_context(serving(folder))
    joining = "--join", admin.join_token(uses=HOSTS), "--url", f"https://127.0.0.1:{port}"
    agents = []
    for number, name in enumerate(NAMES):
        sysfs = hardware.write(folder / name, hardware.H100_SERVER, number)
        own = "--name", name, "--sysfs-root", sysfs, "--state-dir", folder / name / "agent"
        agents.append(stack.enter_context(daemon(folder / name / "log", RACKWRIGHT, "agent", *joining, *own)))
    for name in NAMES:
        admin.pinned(name)
    return Fleet(
        "rackwright", [RACKWRIGHT, "state", "apply", "*", "--json", "--state-dir", folder], server, agents
    )


def start_salt(stack: ExitStack, folder: Path) -> Fleet:
    """With its defaults, but for addresses, folders, and the grains that ask the network."""
    publish, reply = free_port(), free_port()
    common = {
        "user": psutil.Process().username(),
        "publish_port": publish,
        **dict.fromkeys(("enable_fqdns_grains", "enable_gpu_grains", "metadata_server_grains"), False),
    }
    master = {
        "interface": "127.0.0.1",
        "ret_port": reply,
        "auto_accept": True,
        "root_dir": str(folder / "root"),
        "file_roots": {"base": [str(folder / "states")]},
        "pillar_roots": {"base": [str(folder / "pillar")]},
    }
    write_files(folder, {"master": json.dumps(common | master)})
    server = stack.enter_context(daemon(folder / "log", SALT / "salt-master", "-c", folder))
    minions = []
    for name in NAMES:
        minion = {"id": name, "master": "127.0.0.1", "master_port": reply, "root_dir": str(folder / name)}
        write_files(folder / name, {"minion": json.dumps(common | minion)})
        minions.append(
            stack.enter_context(daemon(folder / name / "log", SALT / "salt-minion", "-c", folder / name))
        )
    salt = [SALT / "salt", "-c", folder, "--out", "json", "--static"]
    until(lambda: len(output_of([*salt, "*", "test.ping"]) or ()) == HOSTS, limit=600)
    return Fleet("salt", [*salt, "--timeout", "600", "*", "state.apply"], server, minions)


def highstate(fleet: Fleet, changes: int) -> float:
    started = time.perf_counter()
    said = output_of(fleet.highstate) or sys.exit(f"The highstate of {fleet.name} failed.")
    seconds = time.perf_counter() - started
    by_host = [host["states"] for host in said["hosts"].values()] if "hosts" in said else said.values()
    states = [state for states in by_host for state in states.values()]
    found = len(states), sum(each["result"] for each in states), sum(bool(each["changes"]) for each in states)
    if found != (HOSTS * STATES, HOSTS * STATES, changes):
        sys.exit(f"{fleet.name} gave (states, successes, changes) = {found}.")
    return seconds


def megabytes(process: psutil.Process) -> tuple[float, float]:
    """The resident size of its largest process, and the proportional size of all of them."""
    sizes = [each.memory_full_info() for each in family(process)]
    return max(each.rss for each in sizes) / 1e6, sum(each.pss for each in sizes) / 1e6


def compare(folder: Path) -> list[tuple[str, float, str, float]]:
    with ExitStack() as stack:
        fleets = []
        for name, start in (("r", start_rackwright), ("s", start_salt)):
            write_trees(folder / name)
            fleets.append(start(stack, folder / name))
            highstate(fleets[-1], HOSTS * STATES)
        runs = [[highstate(fleet, 0) for fleet in fleets] for _ in range(RUNS)]
        (folder / "r/work" / NAMES[7] / "file50.conf").write_text("drifted")
        highstate(fleets[0], 1)
        time.sleep(15)
        figures = []
        for fleet, times in zip(fleets, zip(*runs, strict=True), strict=True):
            rss, pss = map(statistics.median, zip(*map(megabytes, fleet.agents), strict=True))
            figures.append((statistics.median(times), rss, pss))
            print(f"{fleet.name}: {figures[-1][0]:.2f} s ({min(times):.2f} to {max(times):.2f})")
            print(f"  An idle agent: {rss:.0f} MB RSS, {pss:.0f} MB PSS")
            print(f"  The server: {megabytes(fleet.server)[1]:.0f} MB PSS", flush=True)
    ours, theirs = figures
    return [
        (f"Salt's time over ours, {STATES} states on {HOSTS} hosts", theirs[0] / ours[0], "at least", 5),
        ("An idle agent's RSS over a minion's", ours[1] / theirs[1], "at most", 0.5),
        ("An idle agent's PSS over a minion's", ours[2] / theirs[2], "at most", 0.5),
    ]


def crowd(folder: Path) -> list[tuple[str, float, str, float]]:
    folder.mkdir()
    with serving(folder) as (server, admin, port):

        def cpu() -> float:
            return float(sum(server.cpu_times()[:2]))

        started = time.perf_counter()
        with swarm.joined(port, folder / "ca.pem", admin.join_token(uses=SWARM), SWARM) as agents:
            print(f"{SWARM} simulated agents joined in {time.perf_counter() - started:.1f} s", flush=True)
            before = cpu()
            time.sleep(90)  # Longer than a long poll, and than service_down_time.
            print(f"Idle: {(cpu() - before) / 90:.0%} of a core, {megabytes(server)[0]:.0f} MB", flush=True)
            before, started = cpu(), time.perf_counter()
            job = output_of([RACKWRIGHT, "exec", "*", "test.ping", "--json", "--state-dir", folder]) or {
                "hosts": {}
            }
            seconds, answers = (
                time.perf_counter() - started,
                sum(h["returned"] is True for h in job["hosts"].values()),
            )
            print(f"One job: {seconds:.1f} s, {cpu() - before:.1f} s of CPU, {megabytes(server)[0]:.0f} MB")
            lost = len(agents.failures) + sum(not host["up"] for host in job["hosts"].values())
    return [
        ("Simulated agents that answered", answers, "at least", SWARM),
        ("Failed requests, and hosts called down", lost, "at most", 0),
    ]


def main() -> None:
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} CPUs")
    with tempfile.TemporaryDirectory() as name:
        results = [*compare(Path(name)), *crowd(Path(name, "swarm"))]
    sys.exit(report(results))


if __name__ == "__main__":
    main()
