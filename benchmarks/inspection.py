"""Callbacks and node lists beside Ironic, and callbacks at scale. Exits with 1 on a missed target."""

import itertools
import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks import contenders, targets
from benchmarks.contenders import Contender
from tests.harness import reports

BATCH, ROUNDS, LISTED, FLEET, BURST = 50, 3, 1000, 10_000, 1000
UNFINISHED = "provision_state IN ('inspect wait', 'inspecting')"
_numbers: Iterator[int] = itertools.count(1)


class Cost(NamedTuple):
    cpu_ms: float
    per_second: float


def fresh(count: int) -> list[int]:
    return list(itertools.islice(_numbers, count))


def post(server: Contender, numbers: Sequence[int], clients: int, unfinished: str) -> Cost:
    """From the first byte sent until the last node is done."""
    bodies = [json.dumps(reports.large_report(number)).encode() for number in numbers]
    time.sleep(1)
    cpu, started = server.cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda body: server.send("POST", "/v1/continue_inspection", body), bodies))
    server.wait_until_none(unfinished)
    seconds = time.perf_counter() - started
    time.sleep(0.2)  # What is tidied up afterwards counts too.
    cost = Cost((server.cpu_seconds() - cpu) * 1000 / len(numbers), len(numbers) / seconds)
    assert not server.count("last_error IS NOT NULL"), f"{server.name} failed an inspection."
    return cost


def callbacks(server: Contender, count: int, clients: int) -> Cost:
    server.enrol(numbers := fresh(count), waiting=True)
    # By id, or the polling itself would read the whole fleet fifty times a second.
    [[last]] = server.database.execute("SELECT max(id) FROM nodes")
    cost = post(server, numbers, clients, f"id BETWEEN {last - count} AND {last} AND {UNFINISHED}")
    stored = server.api.get(f"/v1/nodes/n{numbers[-1]}/inventory")["plugin_data"]
    ports = server.api.get(f"/v1/ports/detail?node=n{numbers[-1]}")["ports"]
    assert stored["extra"]
    assert [bool(port["local_link_connection"]) for port in ports] == [True] * 6
    return cost


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def best_callbacks(servers: Sequence[Contender]) -> list[Cost]:
    """The servers take turns, since the machine's speed drifts.

    Each gets the number of clients that suits it.
    """
    costs = defaultdict(list)
    for server in servers:
        callbacks(server, 10, 1)
    for _, clients, server in itertools.product(range(ROUNDS), (1, 4), servers):
        costs[server.name, clients].append(callbacks(server, BATCH, clients))
    medians = {key: median(costs[key]) for key in sorted(costs)}
    for (name, clients), cost in medians.items():
        print(
            f"  {name}, {clients} at a time: {cost.cpu_ms:.1f} ms of CPU each, {cost.per_second:.1f} a second"
        )
    pairs = [(medians[server.name, 1], medians[server.name, 4]) for server in servers]
    return [Cost(min(one.cpu_ms, four.cpu_ms), max(one.per_second, four.per_second)) for one, four in pairs]


def list_ms(servers: Sequence[Contender]) -> list[float]:
    times = defaultdict(list)
    for server in servers:
        server.enrol(fresh(LISTED - server.count("true")), waiting=False)
    for _, server in itertools.product(range(15), servers):
        headers = {"X-OpenStack-Ironic-API-Version": "1.96", "X-Auth-Token": server.api.token or ""}
        started = time.perf_counter()
        body = server.send("GET", "/v1/nodes/detail", None, headers)
        times[server.name].append((time.perf_counter() - started) * 1000)
        assert len(json.loads(body)["nodes"]) == LISTED
    for name, each in times.items():
        print(f"  {name}: {statistics.median(each):.0f} ms")
    return [statistics.median(each) for each in times.values()]


def growth(small: Contender, server: Contender) -> float:
    """The fleet has MACs, serial numbers and BMC addresses, which are what a match searches."""
    fleet = [
        {
            "place": f"row {number}",
            "node": {
                "driver_info": {"ipmi_address": f"10.3.{number >> 8}.{number & 255}"},
                "extra": {"serial_number": f"SN-{number}"},
                "ports": [{"address": reports.mac(number, nic)} for nic in range(2)],
            },
        }
        for number in fresh(FLEET)
    ]
    started = time.perf_counter()
    server.send(
        "POST", "/v1/node_imports", json.dumps({"nodes": fleet}).encode(), {"X-Auth-Token": server.api.token}
    )
    print(f"  {FLEET} nodes imported in {time.perf_counter() - started:.0f} s")
    rounds = [[callbacks(each, BATCH, 4) for each in (small, server)] for _ in range(2 * ROUNDS + 1)]
    few, many = map(median, zip(*rounds, strict=True))
    print(f"  {few.cpu_ms:.1f} ms of CPU and {few.per_second:.0f} a second in a new database")
    print(f"  {many.cpu_ms:.1f} ms of CPU and {many.per_second:.0f} a second with {FLEET} more nodes")
    return max(many.cpu_ms / few.cpu_ms, few.per_second / many.per_second)


def burst_megabytes(server: Contender) -> float:
    cost = post(server, fresh(BURST), BURST, "inspection_finished_at IS NULL AND last_error IS NULL")
    assert server.count("inspection_finished_at IS NOT NULL") == BURST
    print(f"  all {BURST} discovered in {BURST / cost.per_second:.1f} s, {cost.cpu_ms:.1f} ms of CPU each")
    return server.peak_megabytes()


def main() -> int:
    print(f"Callbacks of {len(json.dumps(reports.large_report(1))) / 1000:.0f} kB, then /v1/nodes/detail:")
    with tempfile.TemporaryDirectory() as name:
        with (
            contenders.peer(Path(name, "ironic")) as ironic,
            contenders.rackwright(Path(name, "beside")) as server,
        ):
            theirs, ours = best_callbacks([ironic, server])
            their_list, our_list = list_ms([ironic, server])
        print("At scale:")
        with (
            contenders.rackwright(Path(name, "small")) as small,
            contenders.rackwright(Path(name, "fleet")) as server,
        ):
            grown = growth(small, server)
        with contenders.rackwright(Path(name, "burst"), "node_not_found_hook = enroll\n") as server:
            megabytes = burst_megabytes(server)
    results = [
        ("Callback CPU, times less than Ironic", theirs.cpu_ms / ours.cpu_ms, "at least", 10),
        ("Callback rate, times Ironic's", ours.per_second / theirs.per_second, "at least", 8),
        ("Node list, times faster than Ironic", their_list / our_list, "at least", 5),
        ("Callback cost with 10,000 nodes, to that with none", grown, "at most", 1.15),
        ("Peak memory with 1,000 at once, MB", megabytes, "at most", 500),
    ]
    return targets.report(results)


if __name__ == "__main__":
    sys.exit(main())
