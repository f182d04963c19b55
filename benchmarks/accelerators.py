"""Eight GPUs with their NICs beside Placement's candidates, and a scan. Exits with 1 on a missed target."""

import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accel_agent.host import reporting
from benchmarks import contenders, fleets, scheduling, targets
from benchmarks.contenders import Contender
from tests.accel_agent.machines import BRIDGE, ETHERNET, GPU, IB, NVME, Machine, at
from tests.harness.api import User

HOSTS, ROUNDS, EACH_ROUND = 1000, 10, 10
_LINK = {
    f"{which}_link_{what}": value
    for which in ("current", "max")
    for what, value in (("width", 16), ("speed", "32.0 GT/s PCIe"))
}
_BOUND = "SELECT count(*) FROM arqs WHERE instance_uuid = %s AND state = 'Bound'"


def gpu_server(folder: Path) -> Machine:
    """Eight switches, each with a GPU, an InfiniBand NIC and a drive. 140 functions in all."""
    machine = Machine(folder)
    for number in range(8):
        bus, numa = 0x10 + 0x18 * number, number // 4
        above = f"pci0000:{bus:02x}"
        for address in (f"0000:{bus:02x}:01.0", at(bus + 1)):
            machine.add(address, BRIDGE, numa=numa, above=above, files=_LINK)
            above += f"/{address}"
        for port, (ids, driver) in enumerate(((GPU, "nvidia"), (IB, "mlx5_core"), (NVME, "nvme"))):
            machine.add(
                bridge := f"0000:{bus + 2:02x}:{port:02x}.0", BRIDGE, numa=numa, above=above, files=_LINK
            )
            address = at(bus + 3 + port)
            machine.add(
                address,
                ids,
                numa=numa,
                above=f"{above}/{bridge}",
                driver=driver,
                group=bus + port,
                files=_LINK,
            )
        machine.add_disk(at(bus + 5), f"nvme{number}n1")
        machine.add_interface(at(bus + 4), f"ib{number}")
    for function in range(2):
        machine.add(at(1, function), ETHERNET, driver="i40e", files=_LINK)
        machine.add_interface(at(1, function), f"eth{function}")
    for number in range(74):
        machine.add(f"0000:fe:{number // 8:02x}.{number % 8}", ("8086", "324c", "088000"), above="pci0000:fe")
    return machine


def scan_milliseconds(machine: Machine) -> float:
    times = []
    for _ in range(51):
        started = time.perf_counter()
        survey = machine.survey()
        times.append((time.perf_counter() - started) * 1000)
    assert (len(survey.functions), len(survey.accelerators), len(survey.devices)) == (140, 8, 26)
    return statistics.median(times)


def join_hosts(admin: User, machine: Machine, count: int) -> None:
    """Each sends the report that an agent on that machine would."""
    offered = (each for each in machine.survey().devices if each.is_offered)
    report = list(map(reporting.described, offered))

    def join(number: int) -> None:
        admin.add_host(f"h{number}", cpus=64 + number % 3 * 32, memory_mb=2**20 - number).report(*report)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(join, range(count)))


def create_and_wait(server: Contender) -> None:
    """Until the database shows all 16 devices bound."""
    body = json.dumps({"server": {"name": "job", "flavorRef": "eight", "imageRef": "lease"}}).encode()
    reply = server.send("POST", "/compute/v2.1/servers", body, {"X-Auth-Token": server.api.token})
    uuid, give_up_at = json.loads(reply)["server"]["id"], time.monotonic() + 120
    while server.database.execute(_BOUND, [uuid]).fetchone()[0] != 16:
        assert time.monotonic() < give_up_at
        time.sleep(0.002)


def compare(theirs: Contender, ours: Contender) -> float:
    """The servers take turns, since the machine's speed drifts."""
    operations = {
        "Placement's candidates, limit=1000": (theirs, scheduling.candidates(scheduling.EIGHT_GPUS, 1000), 1),
        "Placement's candidates, limit=1": (theirs, scheduling.candidates(scheduling.EIGHT_GPUS, 1), 1),
        "Rackwright chooses, claims and binds": (ours, create_and_wait, EACH_ROUND),
    }
    samples: dict[str, list[float]] = {title: [] for title in operations}
    for server, operation, _ in operations.values():
        operation(server)
    for _ in range(ROUNDS):
        for title, (server, operation, times) in operations.items():
            samples[title] += scheduling.milliseconds(server, operation, times)
    for title, taken in samples.items():
        print(f"  {title}: {statistics.median(taken):.1f} ms, and {max(taken):.1f} ms at worst")
    [[paired]] = ours.database.execute("SELECT count(DISTINCT paired_with) FROM arqs")
    assert paired == 8 * (ROUNDS * EACH_ROUND + 1)
    listing, _, binding = map(statistics.median, samples.values())
    return listing / binding


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        machine = gpu_server((folder := Path(name)) / "machine")
        scan = scan_milliseconds(machine)
        config = "[DEFAULT]\nservice_down_time = 7200\ninstance_build_timeout = 7200\n"  # No agent runs.
        with (
            contenders.tuned_placement(folder / "placement") as theirs,
            contenders.rackwright(folder / "rackwright", config, prefix="") as ours,
        ):
            fleets.into_placement(theirs.database, fleets.generate(HOSTS, 8))
            admin, started = User(ours.api.url, ours.api.token), time.perf_counter()
            join_hosts(admin, machine, HOSTS)
            print(
                f"{HOSTS} hosts joined and reported 16 devices each in {time.perf_counter() - started:.0f} s:"
            )
            ours.database.execute("VACUUM ANALYZE")
            admin.flavor("eight", {"resources:PGPU": 8, "accel:nics": "switch"})
            ratio = compare(theirs, ours)
    return targets.report(
        [
            ("Eight GPUs with their NICs", ratio, "at least", 50),
            ("ms to scan 140 functions", scan, "at most", 50),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
