"""Candidates and claims beside Placement, and claims at scale. Exits with 1 on a missed target."""

import json
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks import contenders, fleets, targets
from benchmarks.contenders import Contender

SIZES = {"VCPU": 2, "MEMORY_MB": 4096, "DISK_GB": 20}
PLAIN = "resources=" + ",".join(f"{name}:{amount}" for name, amount in SIZES.items())
EIGHT_GPUS = PLAIN + "".join(f"&resources{n}=PGPU:1" for n in range(1, 9)) + "&group_policy=none"
Operation = Callable[[Contender], object]


def send(server: Contender, method: str, path: str, body: object = None) -> bytes:
    headers = {"X-Auth-Token": server.api.token, "OpenStack-API-Version": "placement 1.39"}
    return server.send(method, path, None if body is None else json.dumps(body).encode(), headers)


def candidates(query: str, limit: int) -> Operation:
    return lambda server: send(server, "GET", f"/allocation_candidates?{query}&limit={limit}")


def decide_and_claim(server: Contender, **more: Any) -> object:
    """Placement is spared all that it can be: it finds one candidate, and nothing weighs that."""
    if server.name == "Rackwright":
        return send(server, "POST", "/schedule", {"resources": SIZES, **more})
    [found] = json.loads(send(server, "GET", f"/allocation_candidates?{PLAIN}&limit=1"))[
        "allocation_requests"
    ]
    owner = {"project_id": "p", "user_id": "u", "consumer_type": "INSTANCE", "consumer_generation": None}
    return send(server, "PUT", f"/allocations/{uuid.uuid4()}", found | owner)


def milliseconds(server: Contender, operation: Operation, times: int) -> list[float]:
    found = []
    for _ in range(times):
        started = time.perf_counter()
        operation(server)
        found.append((time.perf_counter() - started) * 1000)
    return found


def ratio(title: str, pair: tuple[Contender, Contender], operation: Operation, rounds: int = 15) -> float:
    """The servers take turns, since the machine's speed drifts."""
    samples: list[list[float]] = [[], []]
    for server in pair:
        operation(server)
    for _ in range(rounds):
        for server, kept in zip(pair, samples, strict=True):
            kept += milliseconds(server, operation, 5)
    theirs, ours = map(statistics.median, samples)
    print(f"  {title}: Placement {theirs:.0f} ms, Rackwright {ours:.2f} ms")
    return theirs / ours


def same_answers(pair: tuple[Contender, Contender], query: str) -> None:
    """With 1,000 hosts and a limit of 1,000, both must offer every host once."""
    answers = [
        json.loads(send(server, "GET", f"/allocation_candidates?{query}&limit=1000")) for server in pair
    ]
    offers = [
        sorted(json.dumps(each["allocations"], sort_keys=True) for each in a["allocation_requests"])
        for a in answers
    ]
    assert offers[0] == offers[1]
    assert len(offers[0]) == 1000
    assert answers[0]["provider_summaries"].keys() == answers[1]["provider_summaries"].keys()


@contextmanager
def ours(folder: Path, hosts: int, gpus: int) -> Iterator[Contender]:
    with contenders.rackwright(folder / f"rackwright-{hosts}-{gpus}", prefix="/placement") as server:
        fleets.into_rackwright(server.database, fleets.generate(hosts, gpus))
        [first] = milliseconds(server, candidates(PLAIN, 1), 1)
        print(f"{hosts} hosts with {gpus} GPUs each, read into memory in {first / 1000:.1f} s:")
        yield server


@contextmanager
def both(folder: Path, hosts: int, gpus: int) -> Iterator[tuple[Contender, Contender]]:
    with contenders.tuned_placement(folder / f"placement-{hosts}-{gpus}") as theirs:
        fleets.into_placement(theirs.database, fleets.generate(hosts, gpus))
        with ours(folder, hosts, gpus) as server:
            yield theirs, server


def alone(server: Contender, gpus: int) -> None:
    def claim(server: Contender) -> object:
        return decide_and_claim(server, resources=SIZES | ({"PGPU": 1} if gpus else {}))

    for title, operation in (("decide and claim", claim), ("limit=1000", candidates(PLAIN, 1000))):
        times = sorted(milliseconds(server, operation, 200))
        print(f"  {title}: {statistics.median(times):.2f} ms, and {times[-3]:.2f} ms at the 99th percentile")
    print(f"  peak memory: {server.peak_megabytes():.0f} MB")


def per_second(action: Callable[[], object], times: int, clients: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda _: action(), range(times)))
    return times / (time.perf_counter() - started)


def sustained(server: Contender) -> None:
    small = {"VCPU": 1, "MEMORY_MB": 512, "DISK_GB": 1}
    [[before]] = server.database.execute("SELECT count(*) FROM consumers")
    commits = per_second(
        lambda: server.database.execute("UPDATE ledger_counter SET count = count + 1"), 3000, 1
    )
    print(f"  PostgreSQL alone, raising the ledger's counter: {commits:.0f} commits a second")
    runs = ((1, 1, 1000), (1, 32, 4000), (50, 4, 200))
    for count, clients, times in runs:
        rate = per_second(lambda n=count: decide_and_claim(server, resources=small, count=n), times, clients)
        print(f"  {clients} clients, {count} to a request: {rate * count:.0f} placements a second")
    [[after]] = server.database.execute("SELECT count(*) FROM consumers")
    assert after - before == sum(count * times for count, _, times in runs)


def main() -> int:
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with both(folder, 1000, 0) as pair:
            same_answers(pair, PLAIN)
            results += [
                ("Candidates at limit=1", ratio("limit=1", pair, candidates(PLAIN, 1)), "at least", 25),
                (
                    "Candidates at limit=1000",
                    ratio("limit=1000", pair, candidates(PLAIN, 1000)),
                    "at least",
                    5,
                ),
                ("Decide and claim", ratio("decide and claim", pair, decide_and_claim), "at least", 20),
            ]
            alone(pair[1], 0)
            sustained(pair[1])
        with both(folder, 1000, 8) as pair:
            same_answers(pair, EIGHT_GPUS)
            eight = ratio("eight groups, limit=1000", pair, candidates(EIGHT_GPUS, 1000), 3)
            results.append(("Eight one-GPU groups", eight, "at least", 50))
        with both(folder, 10_000, 0) as pair:
            results.append(
                (
                    "Decide and claim at 10,000 hosts",
                    ratio("decide and claim", pair, decide_and_claim, 5),
                    "at least",
                    100,
                )
            )
            alone(pair[1], 0)
        for hosts, gpus in ((10_000, 8), (30_000, 0), (100_000, 0)):
            with ours(folder, hosts, gpus) as server:
                alone(server, gpus)
                if gpus:
                    results.append(
                        ("MB with 10,000 hosts of 8 GPUs", server.peak_megabytes(), "at most", 400)
                    )
    return targets.report(results)


if __name__ == "__main__":
    sys.exit(main())
