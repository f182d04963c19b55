"""One-GPU leases from request to ACTIVE, in an empty and a full site. Exits with 1 if the cost has grown."""

import json
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from benchmarks import contenders, targets
from benchmarks.contenders import Contender
from tests.harness.api import H100, LATEST, ScriptedHost, User
from tests.harness.waiting import until

HOSTS, SERVERS, IN_ALL, CLIENTS = 200, 1000, 10_000, 4
NOISE = 1.2
COMPUTE = "/compute/v2.1"


class Line:
    """The leanest client there is, since it shares the machine."""

    def __init__(self, url: str, token: str) -> None:
        self._connection = HTTPConnection(urlsplit(url).netloc, timeout=600)
        self._headers = {
            "X-Auth-Token": token,
            "Content-Type": "application/json",
            "OpenStack-API-Version": LATEST,
        }

    def send(self, method: str, path: str, body: object = None) -> bytes:
        for may_retry in (True, False):
            try:
                self._connection.request(method, path, body and json.dumps(body), self._headers)
                reply = self._connection.getresponse()
                break
            except ConnectionError:  # The server closes idle connections.
                self._connection.close()
                if not may_retry:
                    raise
        content = reply.read()
        assert reply.status < 300, content
        return content

    def get(self, path: str) -> Any:
        return json.loads(self.send("GET", path))


class Figures(NamedTuple):
    rate: float
    median: float  # This and the rest are in milliseconds.
    p99: float
    cpu: float
    alone: float
    first_page: float
    last_page: float


def act_as_agent(host: ScriptedHost) -> None:
    """It makes every call that an agent makes when there is work, and writes no files."""
    line, version, confirmed = Line(host.url, host.token), 0, None
    with suppress(OSError, HTTPException):
        while True:
            if (newest := line.get(f"/placement/agent/work?after={version}&wait=45")["version"]) == version:
                continue
            version, desired = newest, line.get(f"{COMPUTE}/agent/workloads")
            report = {
                "version": desired["version"],
                "held": dict.fromkeys(each["stay"] for each in desired["workloads"]),
            }
            if report != confirmed:
                line.send("PUT", f"{COMPUTE}/agent/workloads", confirmed := report)
            line.send("GET", "/accelerator/v2/agent/attachments")
            line.send("GET", "/state/v1/agent/jobs")


def add_hosts(admin: User, zone: str, count: int) -> list[ScriptedHost]:
    with ThreadPoolExecutor(3) as pool:
        hosts = list(
            pool.map(
                lambda number: admin.add_host(f"{zone}-{number}", cpus=64, gpus=[H100] * 8), range(count)
            )
        )
    aggregate = admin.aggregate(zone, zone)
    for host in hosts:
        admin.put_in_aggregate(aggregate, host.name)
    return hosts


def count(site: Contender, condition: str) -> int:
    return int(site.database.execute(f"SELECT count(*) FROM servers WHERE {condition}").fetchone()[0])


def wait_for_none(site: Contender, *phases: str) -> None:
    while count(site, f"phase IN ({', '.join(map(repr, phases))})"):
        time.sleep(0.05)
    assert not count(site, "phase = 'error'")


def create(site: Contender, number: int) -> dict[str, float]:
    """Returns when each was asked for."""
    line, asked = Line(site.api.url, site.api.token), {}
    body = {
        "server": {"name": "job", "flavorRef": "gpu", "imageRef": "lease", "availability_zone": "measured"}
    }
    for _ in range(number):
        now = time.time()
        asked[json.loads(line.send("POST", f"{COMPUTE}/servers", body))["server"]["id"]] = now
    return asked


def delays(site: Contender, asked: dict[str, float]) -> list[float]:
    wait_for_none(site, "scheduling", "spawning")
    query = (
        "SELECT uuid, extract(epoch FROM launched_at) FROM servers WHERE uuid = ANY(%s) AND phase = 'active'"
    )
    found = [
        (float(moment) - asked[uuid]) * 1000 for uuid, moment in site.database.execute(query, [list(asked)])
    ]
    assert len(found) == len(asked)
    return found


def page_milliseconds(line: Line, query: str) -> float:
    times = []
    for _ in range(51):
        started = time.perf_counter()
        page = line.send("GET", f"{COMPUTE}/servers/detail?limit=100{query}")
        times.append((time.perf_counter() - started) * 1000)
    assert len(json.loads(page)["servers"]) == 100
    return statistics.median(times)


def one_round(site: Contender) -> Figures:
    site.database.execute("VACUUM ANALYZE")
    line, cpu, started = Line(site.api.url, site.api.token), site.cpu_seconds(), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        parts = pool.map(create, [site] * CLIENTS, [SERVERS // CLIENTS] * CLIENTS)
        asked = {uuid: moment for part in parts for uuid, moment in part.items()}
    taken = delays(site, asked)
    rate, cpu = SERVERS / (time.perf_counter() - started), (site.cpu_seconds() - cpu) * 1000 / SERVERS
    singles = []
    for _ in range(21):
        asked |= (one := create(site, 1))
        singles += delays(site, one)
    [[marker]] = site.database.execute(
        "SELECT uuid FROM servers WHERE deleted_at IS NULL ORDER BY id OFFSET 100 LIMIT 1"
    )
    pages = page_milliseconds(line, ""), page_milliseconds(line, f"&marker={marker}")
    for uuid in asked:
        line.send("DELETE", f"{COMPUTE}/servers/{uuid}")
    wait_for_none(site, "deleting")
    return Figures(
        rate,
        statistics.median(taken),
        statistics.quantiles(taken, n=100)[-1],
        cpu,
        statistics.median(singles),
        *pages,
    )


def measure(site: Contender) -> Figures:
    others = count(site, "phase = 'active'")
    found = one_round(site)
    print(
        f"{SERVERS} servers beside {others} others: {found.rate:.0f} a second, {found.cpu:.1f} CPU ms each.\n"
        f"  Request to ACTIVE: median {found.median:.0f} ms, 99th percentile {found.p99:.0f} ms.\n"
        f"  Alone: {found.alone:.0f} ms.\n"
        f"  A page of 100: the first {found.first_page:.1f} ms, the last {found.last_page:.1f} ms."
    )
    return found


def fill(site: Contender, admin: User) -> None:
    hosts = add_hosts(admin, "other", (IN_ALL - SERVERS) // 8)
    for _ in range((IN_ALL - SERVERS) // 500):
        admin.create_server("gpu", availability_zone="other", min_count=500)
    until(lambda: not count(site, "phase = 'scheduling'"), limit=1800)
    for host in hosts:
        host.confirm()
    wait_for_none(site, "spawning")


def main() -> int:
    config = "[DEFAULT]\nservice_down_time = 7200\ninstance_build_timeout = 7200\n"  # No heartbeats are sent.
    with tempfile.TemporaryDirectory() as name, contenders.rackwright(Path(name, "site"), config, "") as site:
        admin = User(site.api.url, site.api.token)
        admin.flavor("gpu", {"resources:PGPU": 1})
        for host in add_hosts(admin, "measured", HOSTS):
            threading.Thread(target=act_as_agent, args=(host,), daemon=True).start()
        empty = measure(site)
        fill(site, admin)
        full = measure(site)
        assert not admin.get(f"{COMPUTE}/audit")["problems"]
    return targets.report(
        [
            ("Growth of the time per server", empty.rate / full.rate, "at most", NOISE),
            ("Growth of the CPU per server", full.cpu / empty.cpu, "at most", NOISE),
            ("Growth of the first page's time", full.first_page / empty.first_page, "at most", NOISE),
            ("Growth of the last page's time", full.last_page / empty.last_page, "at most", NOISE),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
