"""A site whose hosts obey their orders without a hypervisor, one round at a time."""

import functools

from accel_agent.pci.guards import PASSTHROUGH
from compute_api import servers as server_rows
from compute_api.goals import RUNNING
from rackwright_common.db import clock
from rackwright_common.reconciler import tasks
from scheduler.ledger import stamps
from tests.harness.api import H100, gpu_report
from tests.harness.waiting import until

COMPUTE = "/compute/v2.1"
SERVERS = f"{COMPUTE}/servers"
HOST = "OS-EXT-SRV-ATTR:host"
CONFIG = """[DEFAULT]
report_interval = 1
[reconciler]
poll_interval = 0.1
[libvirt]
bridge = br0
subnet = 10.0.8.0/24
address_range = 10.0.8.10-10.0.8.99
gateway = 10.0.8.1
live_migration_uri = qemu+tls://%s/system
"""


class Hypervisor:
    """What its disks and guests would be."""

    def __init__(self, cloud, name, gpus, **more):
        self.name, self._cloud = name, cloud
        self.link = cloud.admin.add_host(name, guests=True, **more)
        traits = {"traits": ["CUSTOM_NVIDIA_2330", PASSTHROUGH]}
        self.link.report(*(gpu_report(slot, H100, unit=traits) for slot in range(gpus)))
        self.is_on = True
        self.failing = set()  # Goals, and "devices".
        self.disks, self.running = {}, {}  # Each stay's server.
        self._outcomes, self._workloads = {}, {}

    def work(self):
        self.tell(self.act())

    def act(self):
        """Returns the report."""
        if waiting := [each for each in self.link.attachments() if each["stage"] != "ready"]:
            errors = [
                "it is on fire" if "devices" in self.failing and each["stage"] == "preparing" else None
                for each in waiting
            ]
            self.link.confirm_devices(*errors, work=waiting)
        desired = self.link.desired()
        self._workloads = wanted = {each["stay"]: each for each in desired["workloads"]}
        for kept in (self.disks, self.running, self._outcomes):
            for stay in kept.keys() - wanted.keys():
                del kept[stay]
        for stay, workload in sorted(wanted.items(), key=lambda each: each[1]["order"]["goal"] in RUNNING):
            if self._outcomes.get(stay, [None])[0] != workload["order"]["version"]:
                self._outcomes[stay] = (
                    workload["order"]["version"],
                    self._obey(workload, stay in desired["building"]),
                )
            if workload["guest"] and (asked := workload["guest"]["console_asked"]):
                self.link.put(f"{COMPUTE}/agent/stays/{stay}/console", {"asked": asked, "text": "one\ntwo\n"})
        seen = {
            stay: {"running": stay in self.running, "folder": f"/guests/{stay}"}
            for stay in wanted
            if wanted[stay]["guest"]
        }
        return {
            "version": desired["version"],
            "held": {stay: self._outcomes[stay][1] for stay in wanted},
            "guests": seen,
        }

    def tell(self, report):
        self.link.put(f"{COMPUTE}/agent/workloads", report)

    def lose_power(self):
        self.is_on = False
        for stay in list(self.running):
            del self.running[stay]
            if stay in self._workloads and self._workloads[stay]["order"]["goal"] in RUNNING:
                del self._outcomes[stay]

    def force(self, *, down):
        [service] = self._cloud.admin.get(f"{COMPUTE}/os-services?host={self.name}")["services"]
        self._cloud.admin.put(f"{COMPUTE}/os-services/{service['id']}", {"forced_down": down})

    def _obey(self, workload, is_new):
        stay, goal, terms = workload["stay"], workload["order"]["goal"], workload["order"]["terms"]
        if goal in self.failing:
            return f"{goal} broke."
        if not workload["guest"]:
            return None
        if goal == "send":
            return self._send(workload, terms)
        if goal != "receive":
            self.running.pop(stay, None)
        if goal != "keep" and stay not in self.disks:
            assert is_new, f"The disk of {workload['name']} was lost."
            assert "copy_of" not in terms or terms["copy_of"] in self.disks
            if "staged" in terms:
                assert self.link.request("GET", f"{COMPUTE}/agent/stays/{stay}/disk").text == workload["uuid"]
            self.disks[stay] = workload["uuid"]
        if goal == "export":
            self.link.request(
                "PUT", f"{COMPUTE}/agent/stays/{stay}/disk", data=workload["uuid"], expect="any"
            )
        if goal in RUNNING:
            assert workload["uuid"] not in self._cloud.running(), f"{workload['name']} would run twice."
            self.running[stay] = workload["uuid"]
        return None

    def _send(self, workload, terms):
        target, stay = self._cloud.hosts[terms["uri"].split("/")[2]], terms["folder"].rpartition("/")[2]
        if not (target.is_on and stay in target.disks and workload["stay"] in self.running):
            return "the migration broke off."
        target.running[stay] = self.running.pop(workload["stay"])
        return None


class Cloud:
    def __init__(self, site):
        self.site, self.admin, self.hosts = site, site.admin, {}

    @functools.cached_property
    def image(self):
        return self.admin.upload("linux", b"a raw disk", visibility="public")

    def add(self, name, gpus=0, **more):
        self.hosts[name] = Hypervisor(self, name, gpus, **more)
        return self.hosts[name]

    def ask(self, flavor, *, user=None, guest=False, hints=(), expect=202, **fields):
        """Returns the first server's id, or the refusal."""
        server = {"name": "job", "flavorRef": flavor, "imageRef": self.image if guest else "lease", **fields}
        reply = (user or self.admin).request(
            "POST", SERVERS, {"server": server, "os:scheduler_hints": dict(hints)}, expect=expect
        )
        return reply.json()["server"]["id"] if reply.ok else reply.text

    def build(self, flavor, **more):
        return self.reach(self.ask(flavor, **more), "ACTIVE")["id"]

    def act(self, uuid, action, argument=None, *, user=None, **more):
        return (
            (user or self.admin).request("POST", f"{SERVERS}/{uuid}/action", {action: argument}, **more).text
        )

    def work(self):
        for host in self.hosts.values():
            if host.is_on:
                host.work()

    def work_until(self, check):
        def done():
            self.work()
            return check()

        try:
            return until(done, limit=20)
        except AssertionError as error:
            error.add_note(
                "\n\n".join(
                    f"{each['status']}: {self.admin.story(each['id'])}"
                    for each in self.servers()
                    if each["OS-EXT-STS:task_state"]
                )
            )
            error.add_note(str(self.audit()))
            raise

    def reach(self, uuid, status):
        """The server, once it is at rest."""
        server = self.work_until(
            lambda: not (found := self.admin.server(uuid))["OS-EXT-STS:task_state"] and found
        )
        assert server["status"] == status, self.admin.story(uuid)
        self.work(), self.work()  # Hosts let go, and then clean their devices.
        return server

    def queued(self, uuid):
        server = self.admin.decided(uuid)
        assert server["OS-EXT-STS:task_state"] == "queued", self.admin.story(uuid)
        return server

    def delete(self, uuid):
        self.admin.delete(f"{SERVERS}/{uuid}")
        self.work_until(lambda: self.admin.is_gone(uuid))
        self.work()

    def servers(self, **query):
        return self.admin.get(f"{SERVERS}/detail", params={"all_tenants": 1, **query})["servers"]

    def migrations(self, uuid):
        return self.admin.get(f"{COMPUTE}/os-migrations?instance_uuid={uuid}")["migrations"]

    def used(self, resource_class="VCPU"):
        found = {
            host["name"]: host["resources"].get(resource_class)
            for host in self.admin.get("/placement/hosts")["hosts"]
        }
        return {
            name: each["capacity"] - each["free"]
            for name, each in found.items()
            if each and each["free"] < each["capacity"]
        }

    def running(self):
        return [server for host in self.hosts.values() for server in host.running.values()]

    def audit(self):
        return self.admin.get(f"{COMPUTE}/audit")

    def run_out_of_time(self, uuid, moment="deadline"):
        with self.site.runtime.db.write() as conn:
            stamps.lock(conn)
            if not getattr(server := server_rows.current(conn, uuid), moment):
                return
            server_rows.change(conn, server, **{moment: (now := clock.now(conn))})
            tasks.wake(conn, server_rows.DEADLINES)

        def is_noticed():
            with self.site.runtime.db.read() as conn:
                return getattr(server_rows.current(conn, uuid), moment) != now

        until(is_noticed, limit=30)
