"""Rackwright and its peers, each on its own PostgreSQL database, behind one interface."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil
import psycopg

from tests.harness import reports, servers
from tests.harness.api import Http, User
from tests.harness.commands import RACKWRIGHT, Daemon
from tests.harness.ironic import HOOKS, ironic
from tests.harness.placement import FOR_WIDE_TREES, placement
from tests.harness.site import write_config


@dataclass
class Contender:
    name: str
    api: Any
    pid: int
    database: Any

    def cpu_seconds(self) -> float:
        """Of the server and its children. The database is not counted, on either side."""
        server = psutil.Process(self.pid)
        return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def count(self, condition: str) -> int:
        """Asked of the database, so that waiting costs the server nothing."""
        return int(
            self.database.execute(f"SELECT count(*) FROM nodes WHERE {condition}", prepare=False).fetchone()[
                0
            ]
        )

    def wait_until_none(self, condition: str) -> None:
        give_up_at = time.monotonic() + 900
        while self.count(condition):
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"{self.name} still has nodes with {condition}.")
            time.sleep(0.02)

    def enrol(self, numbers: Sequence[int], *, waiting: bool) -> None:
        """Each with its boot port, and if `waiting`, ready for its callback."""

        def create(number: int) -> None:
            fields = {
                "name": f"n{number}",
                "driver": "fake-hardware",
                "inspect_interface": "agent",
                "resource_class": "gpu",
                "driver_info": {
                    "ipmi_address": reports.report(number)["inventory"]["bmc_address"],
                    "ipmi_username": "u",
                },
                "properties": {"cpus": 64, "memory_mb": 262144, "local_gb": 479, "cpu_arch": "x86_64"},
                "extra": {"rack": f"r{number // 40}"},
            }
            uuid = self.api.post("/v1/nodes", fields)["uuid"]
            self.api.post("/v1/ports", {"node_uuid": uuid, "address": reports.mac(number)})

        def request(verb: str, number: int) -> None:
            path = f"/v1/nodes/n{number}/states/provision"
            while self.api.request("PUT", path, {"target": verb}, expect="any").status_code == 409:
                time.sleep(0.1)  # Ironic still holds its lock.

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, numbers))
            for verb, passing in (("manage", "verifying"), ("inspect", "inspecting")) if waiting else ():
                list(pool.map(request, [verb] * len(numbers), numbers))
                self.wait_until_none(f"provision_state = '{passing}'")
        if waiting:
            assert self.count("provision_state = 'inspect wait'") == len(numbers)

    def send(
        self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> bytes:
        """With the leanest client there is, since it shares the machine."""
        where = urlsplit(self.api.url)
        with closing(HTTPConnection(where.netloc, timeout=600)) as connection:
            connection.request(
                method, where.path + path, body, {"Content-Type": "application/json", **(headers or {})}
            )
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status < 300, f"{self.name}: {reply.status} {content[:300]!r}"
        return content


@contextmanager
def rackwright(folder: Path, config: str = "", prefix: str = "/baremetal") -> Iterator[Contender]:
    folder.mkdir()
    with servers.database("postgresql", folder) as url:
        path = write_config(
            folder, url, f"[processing]\nadd_ports = all\nprocessing_hooks = {HOOKS}\n{config}"
        )
        daemon = Daemon(
            folder / "log", [*RACKWRIGHT, "serve", "--config-file", path, "--listen", "127.0.0.1:0"]
        )
        try:
            api = Http(daemon.url + prefix, User.admin_of(folder / "state").token)
            with psycopg.connect(url, autocommit=True) as database:
                yield Contender("Rackwright", api, daemon.process.pid, database)
        finally:
            daemon.kill()


@contextmanager
def peer(folder: Path) -> Iterator[Contender]:
    with (
        servers.database("postgresql", folder) as url,
        ironic(folder, url) as (api, process),
        psycopg.connect(url, autocommit=True) as database,
    ):
        yield Contender("Ironic", api, process.pid, database)


@contextmanager
def tuned_placement(folder: Path) -> Iterator[Contender]:
    with (
        servers.database("postgresql", folder) as url,
        placement(folder, url, FOR_WIDE_TREES) as (api, process),
        psycopg.connect(url, autocommit=True) as database,
    ):
        yield Contender("Placement", api, process.pid, database)
