"""500 simulated machines deploy at once, with two sizes of image. Exits with 1 on a missed target."""

import hashlib
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import contenders, targets
from rackwright import assembly
from rackwright.simulator import disks
from rackwright.simulator.rack import Rack
from tests.harness.api import User
from tests.harness.deploying import SMALL, ask, order, stock

MACHINES, SIZES = 500, (8, 128)


def peak_megabytes(folder: Path, mebibytes: int) -> float:
    """In a server of its own, since a peak cannot be reset."""
    together = threading.Barrier(MACHINES)

    @contextmanager
    def download_together(command: str) -> Iterator[None]:
        if command == "standby.prepare_image":
            together.wait(900)
        yield

    with (
        contenders.rackwright(folder, prefix="") as server,
        closing(Rack(folder / "rack", server.api.url)) as rack,
    ):
        stock(admin := User(server.api.url, server.api.token))
        admin.upload("large", image := disks.image(mebibytes * 2**20))
        names = [rack.add(f"m{number}", SMALL).name for number in range(MACHINES)]
        for machine in rack.machines:
            machine.behaviour.around_work = download_together
            admin.enrol(machine.name, machine.driver_info)
            ask(admin, machine.name, "manage")
        server.wait_until_none("step IS NOT NULL")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda name: ask(admin, name, "provide"), names))
            cpu, started = server.cpu_seconds(), time.perf_counter()
            list(
                pool.map(
                    lambda name: order(admin, name, image="large", configdrive={"user_data": name}), names
                )
            )
        while server.count("step IS NOT NULL"):
            time.sleep(0.5)
        seconds, cpu, peak = (
            time.perf_counter() - started,
            server.cpu_seconds() - cpu,
            server.peak_megabytes(),
        )
        assert server.count("provision_state = 'active'") == MACHINES
        written = {(machine.disk.written, *machine.disk.history) for machine in rack.machines}
        assert written == {(hashlib.sha512(image).hexdigest(), "write")}
    print(
        f"  {mebibytes} MiB each, {MACHINES * len(image) / 1e9:.0f} GB in all: {seconds:.0f} s, "
        f"{cpu:.0f} s of the server's CPU, {peak:.0f} MB at its peak"
    )
    return peak


def main() -> int:
    assembly.tune_process()
    print(f"{MACHINES} machines, all downloading at the same time:")
    with tempfile.TemporaryDirectory() as name:
        small, large = (peak_megabytes(Path(name, str(size)), size) for size in SIZES)
    return targets.report(
        [("Peak memory with an image 16 times as large, times", large / small, "at most", 1.2)]
    )


if __name__ == "__main__":
    sys.exit(main())
