"""What a host's agent calls: what it should hold, and what it does hold."""

from collections import defaultdict
from typing import Annotated

from pydantic import Field

from accel_agent import bindings
from compute_api import assignments
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.http.call import Call
from rackwright_common.http.models import LenientInput, Output, UuidText
from rackwright_common.http.routes import Routes
from scheduler import hosts

AGENT = Rule("compute:agent", HOST, "Fetch and confirm a host's own workloads.")
routes = Routes()


class AssignedDevice(Output):
    address: str
    type: str
    vendor_id: str
    product_id: str
    numa_node: int | None
    nearest_nics: list[str]


class Workload(Output):
    uuid: str
    driver: str = "lease"
    name: str
    project_id: str
    user_id: str
    metadata: dict[str, str]
    vcpus: int
    memory_mb: int
    disk_gb: int
    devices: list[AssignedDevice]


class DesiredState(Output):
    version: int
    workloads: list[Workload]


class HostReport(LenientInput):
    version: Annotated[int, Field(ge=0, lt=2**63)]
    held: dict[UuidText, Annotated[str, Field(max_length=1000)] | None]  # Each with its error, or null.


@routes.get("/v2.1/agent/workloads", AGENT)
def show_desired_state(call: Call) -> DesiredState:
    devices = defaultdict(list)
    with call.db.read() as conn:
        # The version is read first, so the list is never older than the version that the host will confirm.
        version = hosts.work_version(conn, call.host_uuid)
        wanted = assignments.wanted_on(conn, call.host_uuid)
        for bound in bindings.of_instances(conn, [server.uuid for server in wanted]):
            devices[bound.instance_uuid].append(AssignedDevice(**bound._asdict()))
    workloads = [
        Workload(
            **server._asdict(),
            metadata=server.properties,
            vcpus=server.request["resources"].get("VCPU", 0),
            memory_mb=server.request["resources"].get("MEMORY_MB", 0),
            disk_gb=server.request["resources"].get("DISK_GB", 0),
            devices=devices[server.uuid],
        )
        for server in wanted
    ]
    return DesiredState(version=version, workloads=workloads)


@routes.put("/v2.1/agent/workloads", AGENT, status=204)
def report_workloads(call: Call, body: HostReport) -> None:
    with call.db.write() as conn:
        assignments.take_report(conn, call.conf, call.host_uuid, body.version, body.held)
