"""The dashboard's readings of a whole site. Exits with 1 on a missed target."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import accelerators, contenders, fleets, targets
from benchmarks.contenders import Contender
from rackwright.portal.overviews import MACHINES_A_SECOND
from tests.harness.api import User

JOINED, SIZES, ROUNDS = 50, (1000, 10_000), 5


def milliseconds(server: Contender, path: str) -> float:
    started = time.perf_counter()
    server.send("GET", f"/identity/{path}", None, {"X-Auth-Token": server.api.token})
    return (time.perf_counter() - started) * 1000


def fresh_reading(folder: Path, hosts: int) -> float:
    config = "[DEFAULT]\nservice_down_time = 7200\n"  # No agent runs.
    with contenders.rackwright(folder, config, prefix="") as server:
        admin = User(server.api.url, server.api.token)
        accelerators.join_hosts(admin, accelerators.gpu_server(folder / "machine"), JOINED)
        fleets.multiply(server.database, hosts // JOINED)
        rounds = []
        for _ in range(ROUNDS):
            time.sleep(hosts // MACHINES_A_SECOND)
            rounds.append(
                [milliseconds(server, path) for path in ("status", "status", "machines", "machines/h1")]
            )
        status = admin.get("/identity/status")["status"]
    assert (status["machines"], status["gpus"][0]["free"]) == ({"ready": hosts}, 8 * hosts), json.dumps(
        status
    )
    fresh, shared, machines, one = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"  {hosts} hosts: a fresh /status {fresh:.0f} ms, a shared one {shared:.1f} ms, "
        f"a shared /machines {machines:.0f} ms, one machine {one:.1f} ms"
    )
    return fresh


def main() -> int:
    print("Hosts with 8 GPUs and 8 NICs:")
    with tempfile.TemporaryDirectory() as name:
        *_, largest = [fresh_reading(Path(name, str(hosts)), hosts) for hosts in SIZES]
    return targets.report([(f"ms for a fresh reading of {SIZES[-1]} hosts", largest, "at most", 3000)])


if __name__ == "__main__":
    sys.exit(main())
