"""rackwright-call beside salt-call, as whole processes, on Jinja file.managed states that change nothing."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.startup import ENVIRONMENT
from benchmarks.targets import report

COMMANDS = {
    "rackwright": Path(sys.executable).with_name("rackwright-call"),
    "salt": Path(__file__).parents[1] / ".venv-salt3008/bin/salt-call",
}
# How many states, how many timed runs, and how many times as fast as Salt they must be.
SIZES = [(1, 9, 5), (1000, 5, 10), (5000, 3, 10)]
LARGEST = 50_000
SLS = """\
{{% for number in range({count}) %}}
{work}/file{{{{ number }}}}.conf:
  file.managed:
    - source: salt://app.conf.jinja
    - template: jinja
    - mode: '0644'
    - context:
        number: {{{{ number }}}}
{{% endfor %}}
"""
TEMPLATE = """\
# {{ grains['id'] }}
port = {{ 1024 + number }}
{% for peer in pillar['peers'] %}peer = {{ peer }}
{% endfor %}"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def lay_out(folder: Path, count: int) -> None:
    config = {
        "id": "bench",
        "file_client": "local",
        "master_type": "disable",
        "root_dir": str(folder / "root"),
        "enable_fqdns_grains": False,
        "enable_gpu_grains": False,
        "metadata_server_grains": False,
        "file_roots": {"base": [str(folder / "tree")]},
        "pillar_roots": {"base": [str(folder / "pillar")]},
    }
    files = {
        "minion": json.dumps(config),
        "tree/main.sls": SLS.format(count=count, work=folder / "work"),
        "tree/app.conf.jinja": TEMPLATE,
        "pillar/top.sls": "base: {'*': [peers]}",
        "pillar/peers.sls": "peers: [a, b, c]",
        **{
            f"work/file{n}.conf": f"# bench\nport = {1024 + n}\npeer = a\npeer = b\npeer = c\n"
            for n in range(count)
        },
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o644)


def run(name: str, folder: Path, count: int, *, changes: int = 0) -> Cost:
    command = [str(COMMANDS[name]), "--local", "-c", str(folder), "--out", "json", "state.apply", "main"]
    with tempfile.TemporaryFile() as output:
        # A child's peak memory starts at its parent's, so a small process starts it and reports.
        timer = (
            "import os,sys,time; t=time.perf_counter(); p=os.posix_spawn(sys.argv[1],sys.argv[1:],os.environ)"
        )
        timer += "; m=os.wait4(p,0)[2].ru_maxrss; print(time.perf_counter()-t,m,file=sys.stderr)"
        done = subprocess.run(
            [sys.executable, "-Sc", timer, *command], stdout=output, stderr=subprocess.PIPE, env=ENVIRONMENT
        )
        output.seek(0)
        results = json.load(output)["local"].values()
    found = (
        len(results),
        sum(each["result"] for each in results),
        sum(bool(each["changes"]) for each in results),
    )
    if found != (count, count, changes):
        sys.exit(f"{name} gave (states, successes, changes) = {found}, not {count, count, changes}.")
    seconds, kilobytes = done.stderr.split()[-2:]
    return Cost(float(seconds), int(kilobytes) / 1000)


def measure(count: int, runs: int, names: list[str]) -> list[Cost]:
    with tempfile.TemporaryDirectory() as text:
        lay_out(folder := Path(text), count)
        for name in names:
            run(name, folder, count)
        costs = [[run(name, folder, count) for name in names] for _ in range(runs)]
        # With every cache warm, a run must still notice a file that drifts behind its size and time.
        drifting = folder / f"work/file{count // 2}.conf"
        status = drifting.stat()
        drifting.write_text(drifting.read_text().replace("peer = a", "peer = z"))
        os.utime(drifting, ns=(status.st_atime_ns, status.st_mtime_ns))
        run("rackwright", folder, count, changes=1)
    medians = [Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]
    for name, cost in zip(names, medians, strict=True):
        print(f"{count:>6} states, {name}: {cost.seconds:.3f} s, {cost.megabytes:.0f} MB", flush=True)
    return medians


def main() -> None:
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} CPUs")
    results = []
    for count, runs, target in SIZES:
        ours, theirs = measure(count, runs, list(COMMANDS))
        results.append(
            (f"Salt's time over ours, {count} states", theirs.seconds / ours.seconds, "at least", target)
        )
        results.append(
            (f"Our memory over Salt's, {count} states", ours.megabytes / theirs.megabytes, "at most", 1)
        )
    [largest] = measure(LARGEST, 3, ["rackwright"])
    growth = (largest.seconds / LARGEST) / (ours.seconds / count)
    sys.exit(
        report([*results, (f"Time for a state at {LARGEST} over that at {count}", growth, "at most", 1.2)])
    )


if __name__ == "__main__":
    main()
