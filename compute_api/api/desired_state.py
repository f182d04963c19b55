"""A host's desired state, as its agent gets it."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from accel_agent import bindings
from accel_agent.arqs import Origin
from accel_agent.pci.functions import in_bus_order
from compute_api import consoles, guests, holdings, servers, stays
from compute_api.goals import Goal
from inventory_api import images
from rackwright_common.db.columns import Row
from rackwright_common.errors import SetupError
from rackwright_common.http.models import Instant, Output
from rackwright_common.runtime import Runtime
from scheduler import hosts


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


class Order(Output):
    goal: str
    version: int
    terms: dict[str, Any]
    answered: bool


class Nic(Output):
    bridge: str | None
    mac: str
    address: str | None
    network: dict[str, Any] | None


class Guest(Output):
    virt_type: str
    image: dict[str, Any]
    root_gb: int
    keeps_uefi: bool  # It has had a GPU.
    key_name: str | None
    public_key: str | None
    user_data: str | None  # In base64.
    problem: str | None  # Why no config drive can be made for it.
    nic: Nic | None
    shutdown_timeout: int
    console_asked: int | None


class Workload(Output):
    uuid: str  # The server's.
    stay: str
    driver: str
    name: str
    project_id: str
    user_id: str
    metadata: dict[str, str]
    zone: str | None
    vcpus: int
    memory_mb: int
    disk_gb: int
    devices: list[AssignedDevice]
    expires_at: Instant | None
    order: Order
    guest: Guest | None


class DesiredState(Output):
    version: int
    workloads: list[Workload]  # Oldest first.
    building: list[str]  # The stays whose users cannot have started yet.
    withdrawn: list[str]  # The stays whose disks are to be deleted.
    digest: str  # Of the stays and their orders.


def desired_state(conn: sa.Connection, runtime: Runtime, host_uuid: str) -> DesiredState:
    # The version is read first, so the list is never older than the version that the host will confirm.
    version = hosts.work_version(conn, host_uuid)
    every = stays.on_host(conn, host_uuid)
    wanted = [stay for stay in every if stay.wanted and stay.goal != Goal.AWAIT]
    arqs = bindings.of_servers(conn, {stay.server_uuid for stay in wanted if stay.picks or stay.established})
    with_guests = {stay.server_uuid for stay in wanted if servers.is_guest(stay)}
    rows, asked = guests.of(conn, with_guests), consoles.asked_for(conn, with_guests)
    workloads = []
    for stay in wanted:
        held = bindings.held(arqs[stay.server_uuid], host_uuid, stay.allocations)
        row = rows.get(stay.server_uuid)
        # One that is left out is stopped.
        if (held.is_complete or stay.established) and (row or stay.server_uuid not in with_guests):
            guest = _guest(conn, runtime, stay, row, asked.get(stay.server_uuid)) if row else None
            bound = [arq for arq in held.devices if not guest or arq.origin == Origin.SERVER]
            workloads.append(_workload(stay, bound, guest))
    building = [stay.uuid for stay in wanted if not stay.established]
    withdrawn = [stay.uuid for stay in every if not stay.wanted]
    digest = stays.digest(every)
    return DesiredState(
        version=version, workloads=workloads, building=building, withdrawn=withdrawn, digest=digest
    )


def _workload(stay: Row, bound: Sequence[Row], guest: Guest | None) -> Workload:
    is_answered = stay.progress == stays.Progress.ANSWERED
    return Workload(
        **{name: getattr(stay, name) for name in ("name", "project_id", "user_id", "zone", "expires_at")},
        uuid=stay.server_uuid,
        stay=stay.uuid,
        driver="libvirt" if guest else "lease",
        metadata=stay.properties,
        vcpus=holdings.total(stay.allocations, "VCPU") or (stay.flavor["vcpus"] if guest else 0),
        memory_mb=holdings.total(stay.allocations, "MEMORY_MB") or (stay.flavor["ram"] if guest else 0),
        disk_gb=holdings.total(stay.allocations, "DISK_GB"),
        devices=_devices(bound),
        order=Order(goal=stay.goal, version=stay.version, terms=stay.terms, answered=is_answered),
        guest=guest,
    )


def _guest(conn: sa.Connection, runtime: Runtime, stay: Row, row: Row, console_asked: int | None) -> Guest:
    options, user_data, problem = runtime.conf.libvirt, None, None
    if not stay.established:  # From then on the host has its config drive and its disk.
        try:
            user_data = row.sealed_user_data and runtime.vault.open(row.sealed_user_data)
        except SetupError as error:  # The host's other servers must not wait for this one.
            problem = error.message
        if staged := "staged" in stay.terms and images.newest_active(conn, stay.terms["staged"]):
            stay.terms["staged_sha512"] = staged.os_hash_value
    nic = Nic(
        bridge=options.bridge, mac=guests.mac_of(stay.server_uuid), address=row.address, network=row.network
    )
    return Guest(
        virt_type=options.virt_type,
        image=row.image,
        root_gb=stay.flavor["root_gb"],
        keeps_uefi=stay.flavor.get("keeps_uefi", False),
        key_name=stay.key_name,
        public_key=row.public_key,
        user_data=user_data,
        problem=problem,
        nic=nic if row.has_nic else None,
        shutdown_timeout=runtime.conf.shutdown_timeout,
        console_asked=console_asked if stays.is_home(stay) else None,
    )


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
