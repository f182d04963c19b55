"""What a host's agent calls: what it should hold, and what it does hold."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from accel_agent import bindings
from accel_agent.pci.functions import in_bus_order
from compute_api import assignments
from compute_api.servers import Phase
from rackwright_common.auth.rules import HOST, Rule
from rackwright_common.db.columns import Row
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
    resource_class: str
    card_address: str  # It differs for a virtual function.
    part: str  # Empty for a whole card.
    route: str | None
    serial: str | None
    paired_with: str | None  # For a NIC: the address of the device that it serves.
    missing: bool
    handle_type: str
    handle_uuid: str
    variables: dict[str, str]
    nodes: list[str]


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
    building: list[str]  # The uuids of those whose users cannot have started yet.


class HostReport(LenientInput):
    version: Annotated[int, Field(ge=0, lt=2**63)]
    held: dict[UuidText, Annotated[str, Field(max_length=1000)] | None]  # Each with its error, or null.


@routes.get("/v2.1/agent/workloads", AGENT)
def show_desired_state(call: Call) -> DesiredState:
    with call.db.read() as conn:
        # The version is read first, so the list is never older than the version that the host will confirm.
        version = hosts.work_version(conn, call.host_uuid)
        wanted = assignments.wanted_on(conn, call.host_uuid)
        held = bindings.of_servers(conn, [server.uuid for server in wanted])
    workloads = [
        Workload(
            **server._asdict(),
            metadata=server.properties,
            vcpus=server.request["resources"].get("VCPU", 0),
            memory_mb=server.request["resources"].get("MEMORY_MB", 0),
            disk_gb=server.request["resources"].get("DISK_GB", 0),
            devices=_devices(held[server.uuid].devices),
        )
        for server in wanted
        if held[server.uuid].is_complete
    ]
    building = [server.uuid for server in wanted if server.phase == Phase.SPAWNING]
    return DesiredState(version=version, workloads=workloads, building=building)


@routes.put("/v2.1/agent/workloads", AGENT, status=204)
def report_workloads(call: Call, body: HostReport) -> None:
    with call.db.write() as conn:
        assignments.take_report(conn, call.conf, call.host_uuid, body.version, body.held)


def _devices(bound: Sequence[Row]) -> list[AssignedDevice]:
    addresses = {arq.provider_uuid: arq.address for arq in bound}
    found = [_device(arq, addresses.get(arq.paired_with)) for arq in bound]
    # In bus order, and then the NICs in the order of those that they serve.
    return sorted(found, key=lambda each: (in_bus_order(each.paired_with or ""), in_bus_order(each.address)))


def _device(arq: Row, paired_with: str | None) -> AssignedDevice:
    fields: dict[str, Any] = arq._asdict() | {
        "paired_with": paired_with,
        "missing": arq.missing or arq.retired,
    }
    return AssignedDevice(
        **fields,
        numa_node=arq.facts["numa_node"],
        nearest_nics=arq.facts["nearest_nics"],
        handle_type=arq.handle.get("type", "PCI"),
        variables=arq.handle.get("variables", {}),
        nodes=arq.handle.get("nodes", []),
    )
