"""Whatever happens in whatever order, the books agree, no guest runs twice, and nothing stays stuck."""

import random
from contextlib import contextmanager

import pytest

from rackwright_common.reconciler.handlers import Run
from tests.compute_api.clouds import COMPUTE, CONFIG, SERVERS

FLAVORS = {"small": (1, 0), "large": (4, 0), "gpu": (2, 1), "gpus": (3, 2)}
ACTIONS = {
    "ACTIVE": [
        "resize",
        "resize",
        "migrate",
        "os-migrateLive",
        "os-migrateLive",
        "os-stop",
        "reboot",
        "evacuate",
    ],
    "SHUTOFF": ["os-start", "resize", "migrate", "evacuate"],
    "VERIFY_RESIZE": ["confirmResize", "revertResize"],
    "ERROR": ["reboot", "evacuate"],
}


class Crash(Exception):
    pass


class Chaos:
    def __init__(self, cloud, seed, monkeypatch):
        self.cloud, self.admin, self.random = cloud, cloud.admin, random.Random(seed)
        self._crashes, self._late = [], {}
        for name in "abc":
            cloud.add(name, gpus=2, cpus=10)
        for name, (vcpus, gpus) in FLAVORS.items():
            self.admin.flavor(name, *[{"resources:PGPU": "1"}] * gpus, vcpus=vcpus)
        self._groups = [
            self.admin.post(
                f"{COMPUTE}/os-server-groups", {"server_group": {"name": policy, "policy": policy}}
            )["server_group"]["id"]
            for policy in ("affinity", "anti-affinity")
        ]
        monkeypatch.setattr(Run, "write", self._crashing(Run.write))

    def step(self):
        weights = {
            self.create: 4,
            self.act: 12,
            self.delete: 1.5,
            self.work: 18,
            self.fail: 1.5,
            self.report_late: 2,
            self.shut_itself_down: 0.5,
            self.switch_power: 1.5,
            self.time_out: 1,
            self.crash_worker: 1,
            self.restart: 0.1,
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def create(self):
        choose = self.random.choice
        hints = choose([{}, {}, {}, {"wait": 600}, {"group": choose(self._groups)}])
        counts = choose([{}, {}, {}, {"min_count": 2}, {"max_count": 2}])
        if len(self.cloud.servers()) < 8:
            self.cloud.ask(choose(list(FLAVORS)), guest=self.random.random() < 0.7, hints=hints, **counts)

    def act(self):
        if server := self._any_server():
            action = self.random.choice(ACTIONS.get(server["status"], ACTIONS["ACTIVE"]))
            arguments = {
                "resize": {"flavorRef": self.random.choice(list(FLAVORS))},
                "reboot": {"type": self.random.choice(["SOFT", "HARD"])},
            }
            self._ask(server, action, arguments.get(action, {}))

    def delete(self):
        if server := self._any_server():
            assert self.admin.request("DELETE", f"{SERVERS}/{server['id']}", expect="any").status_code in (
                204,
                404,
            )

    def work(self):
        if (host := self._any_host()).is_on:
            self._late.pop(host.name, None)
            host.work()

    def fail(self):
        if (host := self._any_host()).is_on:
            self._late.pop(host.name, None)
            host.failing = set(self.random.sample(["run", "export", "send", "receive", "devices"], 3))
            host.work()
            host.failing = set()

    def report_late(self):
        """Others act between what a host does and what it says."""
        if (host := self._any_host()).name in self._late:
            host.tell(self._late.pop(host.name))
        elif host.is_on:
            self._late[host.name] = host.act()

    def shut_itself_down(self):
        if running := self._any_host().running:
            running.popitem()

    def switch_power(self):
        if not (host := self._any_host()).is_on:
            host.force(down=False)
            host.is_on = True
            return
        self._late.pop(host.name, None)
        host.lose_power()
        if self.random.random() < 0.7:
            host.force(down=True)
            for server in self.cloud.servers(host=host.name):
                self._ask(server, "evacuate", {})

    def time_out(self):
        if server := self._any_server():
            self.cloud.run_out_of_time(server["id"])

    def crash_worker(self):
        self._crashes[:] = [self.random.choice(["before", "after"]), *[None] * self.random.randrange(2)]

    def restart(self):
        self.cloud.site.stop()
        self.cloud.site.start(CONFIG)

    def calm_down(self):
        self._crashes.clear()
        for host in self.cloud.hosts.values():
            host.force(down=False)
            host.is_on = True

    def _any_host(self):
        return self.random.choice(list(self.cloud.hosts.values()))

    def _any_server(self):
        servers, number = self.cloud.servers(), self.random.randrange(1000)
        return servers[number % len(servers)] if servers else None

    def _ask(self, server, action, argument):
        reply = self.admin.request(
            "POST", f"{SERVERS}/{server['id']}/action", {action: argument}, expect="any"
        )
        assert reply.status_code in (200, 202, 204, 400, 404, 409), reply.text

    def _crashing(self, write):
        """A reconciler dies just before or just after it commits."""

        @contextmanager
        def crashing(run, **more):
            with write(run, **more) as conn:
                yield conn
                if (when := self._crashes and self._crashes.pop()) == "before":
                    raise Crash
            if when:
                raise Crash

        return crashing


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_creates_moves_deletes_host_failures_and_crashes_end_in_a_clean_audit(
    cloud, monkeypatch, caplog, seed
):
    chaos = Chaos(cloud, seed, monkeypatch)
    for _ in range(250):
        chaos.step()
        assert cloud.audit()["problems"] == []
        assert not [
            each.exc_text for each in caplog.records if each.exc_info and each.exc_info[0] is not Crash
        ]
    chaos.calm_down()

    def passing():
        return [each for each in cloud.servers() if each["OS-EXT-STS:task_state"] not in (None, "queued")]

    cloud.work_until(lambda: not passing() and not cloud.audit()["unreleased"])
    cloud.work()
    guests = [each for each in cloud.servers() if each["config_drive"] and each["status"] != "ERROR"]
    assert {each["id"] for each in guests if each["status"] == "ACTIVE"} <= set(cloud.running())
    assert not {each["id"] for each in guests if each["status"] == "SHUTOFF"} & set(cloud.running())
    assert {each["status"] for each in cloud.admin.get(f"{COMPUTE}/os-migrations")["migrations"]} <= {
        *("finished", "confirmed", "reverted", "completed", "done", "error", "cancelled")
    }
    for server in cloud.servers():
        cloud.admin.delete(f"{SERVERS}/{server['id']}")
    cloud.work_until(lambda: not (cloud.servers() or cloud.used() or cloud.used("PGPU")))
    assert (cloud.audit()["checked"], cloud.running()) == (
        {"servers": 0, "allocations": 0, "bindings": 0},
        [],
    )
    assert [host.disks for host in cloud.hosts.values()] == [{}] * 3
    cloud.work_until(lambda: len(cloud.admin.get("/image/v2/images?os_hidden=true")["images"]) == 0)
