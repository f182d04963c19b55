"""How quickly rackwright starts, and what `serve` costs while it idles. Exits with 1 on a missed target."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from benchmarks import targets
from tests.harness.commands import free_port

RACKWRIGHT = str(Path(sys.executable).with_name("rackwright"))
# An installed package has its bytecode.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
IDLE_SECONDS = 60


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([RACKWRIGHT, "--help"], check=True, stdout=subprocess.DEVNULL, env=ENVIRONMENT)
    return time.perf_counter() - started


@contextmanager
def serving(folder: str) -> Iterator[tuple[int, float]]:
    """The server's process id, and the seconds from its launch until /healthz answered."""
    port = free_port()
    command = [RACKWRIGHT, "serve", "--state-dir", folder, "--listen", f"127.0.0.1:{port}"]
    started = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=ENVIRONMENT) as server:
        try:
            while not is_ready(port):
                if server.poll() is not None:
                    sys.exit(f"{' '.join(command)} ended with status {server.returncode}.")
                time.sleep(0.01)
            yield server.pid, time.perf_counter() - started
        finally:
            server.terminate()


def is_ready(port: int) -> bool:
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    return False


def ready_seconds(folder: str) -> float:
    with serving(folder) as (_, seconds):
        return seconds


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> int:
    help_seconds()  # Writes the bytecode.
    help_time = statistics.median(help_seconds() for _ in range(21))
    with tempfile.TemporaryDirectory() as folder:
        ready_seconds(folder)  # The first start, which also creates the database.
        ready_time = statistics.median(ready_seconds(folder) for _ in range(5))
        with serving(folder) as (pid, _):
            time.sleep(2)
            before = cpu_seconds(pid)
            time.sleep(IDLE_SECONDS)
            cpu_percent, memory = (cpu_seconds(pid) - before) / IDLE_SECONDS * 100, resident_mb(pid)
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} CPUs")
    return targets.report(
        [
            ("Seconds for rackwright --help, median of 21", help_time, "at most", 0.2),
            ("Seconds until a second start of serve is ready, median of 5", ready_time, "at most", 3),
            ("Idle resident memory, MB", memory, "at most", 200),
            (f"Idle CPU over {IDLE_SECONDS} s, % of a core", cpu_percent, "at most", 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
