"""What a host's agent calls: its heartbeat, its capacity, and the long poll for work."""

from typing import Annotated

from pydantic import Field

from rackwright_common import events
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import Amount, Input, Label, LenientInput, Output, ShortText
from rackwright_common.http.routes import Held, Routes
from scheduler import capacity, hosts
from scheduler.ledger import traits
from scheduler.liveness import Heartbeats
from scheduler.vocabulary import RUNS_GUESTS
from scheduler.work_watch import WorkWatch

AGENT = Rule("placement:agent", HOST, "Report a host's liveness and capacity, and wait for its work.")
routes = Routes(native=True)


class HeartbeatReply(Output):
    report_interval: int


class CapacityReport(LenientInput):
    cpus: Amount
    memory_mb: Amount
    disk_gb: Amount
    architecture: Label
    cpu_flags: list[Annotated[str, Field(max_length=64)]] = Field(default=[], max_length=2000)
    cpu_model: ShortText = ""
    cpu_sockets: Amount = 1
    runs_guests: bool = False
    agent_version: Annotated[str, Field(pattern=r"^[!-~]{1,64}$")] | None = None

    def capabilities(self) -> dict[str, object]:
        """A lease runs on the host's own system, which Nova calls the mode "exe"."""
        cpu = {"arch": self.architecture, "model": self.cpu_model, "features": sorted(self.cpu_flags)}
        guests = [[self.architecture, kind, "hvm"] for kind in ("qemu", "kvm") if self.runs_guests]
        return {
            "cpu_info": {**cpu, "topology": {"sockets": self.cpu_sockets}},
            "hypervisor_type": "QEMU" if guests else "lease",
            "supported_instances": [[self.architecture, "lease", "exe"], *guests],
        }


class WorkQuery(Input):
    after: int = -1
    wait: Annotated[float, Field(ge=0, le=60)] = 45


class Work(Output):
    version: int
    workloads: int  # The version at the last change that was more than a state job.


@routes.post("/agent/heartbeat", AGENT)
def take_heartbeat(call: Call) -> HeartbeatReply:
    call.runtime.part(Heartbeats).hear(call.host_uuid)
    return HeartbeatReply(report_interval=call.conf.report_interval)


@routes.put("/agent/capacity", AGENT, status=204)
def report_capacity(call: Call, body: CapacityReport) -> None:
    totals = {"VCPU": body.cpus, "MEMORY_MB": body.memory_mb, "DISK_GB": body.disk_gb}
    with call.db.write() as conn:
        capacity.record(conn, call.conf, call.host_uuid, totals)
        if hosts.runs_guests(conn, call.host_uuid) and not body.runs_guests:
            said = "Its agent no longer reaches libvirt, so it gets no guests."
            events.record(conn, hosts.subject(hosts.get(conn, call.host_uuid)), "libvirt", said, "warning")
        guests = {RUNS_GUESTS} if body.runs_guests else set()
        traits.report(conn, call.host_uuid, capacity.cpu_traits(body.architecture, body.cpu_flags) | guests)
        hosts.describe(conn, call.host_uuid, call.address or None, body.capabilities())
        hosts.note_agent_version(conn, call.host_uuid, body.agent_version)


@routes.get("/agent/work", AGENT)
def wait_for_work(call: Call, query: WorkQuery) -> Held[Work]:
    watch, host_uuid = call.runtime.part(WorkWatch), call.host_uuid
    with call.db.read() as conn:
        stored = hosts.versions(conn, host_uuid)

    def answer() -> Work:
        version, workloads = max(stored, watch.versions(host_uuid))
        return Work(version=version, workloads=workloads)

    timeout = query.wait if stored[0] == query.after else 0
    return Held(lambda: watch.risen_above(host_uuid, stored[0]), timeout, answer)
