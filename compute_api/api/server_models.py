"""Servers on the wire, with the first version of each field."""

import hashlib
import ipaddress
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from compute_api import guests, servers
from compute_api.servers import Phase
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Label, Link, Output, Paged, ShortText
from rackwright_common.http.versions import Since


class Appearance(NamedTuple):
    status: str
    vm_state: str
    task_state: str | None = None


APPEARANCE = {
    Phase.SCHEDULING: Appearance("BUILD", "building", "scheduling"),
    Phase.QUEUED: Appearance("BUILD", "building", "queued"),
    Phase.SPAWNING: Appearance("BUILD", "building", "spawning"),
    Phase.ACTIVE: Appearance("ACTIVE", "active"),
    Phase.STOPPED: Appearance("SHUTOFF", "stopped"),
    Phase.STARTING: Appearance("SHUTOFF", "stopped", "powering-on"),
    Phase.STOPPING: Appearance("ACTIVE", "active", "powering-off"),
    Phase.REBOOTING: Appearance("REBOOT", "active", "rebooting"),
    Phase.RESETTING: Appearance("HARD_REBOOT", "active", "rebooting_hard"),
    Phase.RESIZING: Appearance("RESIZE", "active", "resize_migrating"),
    Phase.VERIFYING: Appearance("VERIFY_RESIZE", "resized"),
    Phase.REVERTING: Appearance("REVERT_RESIZE", "resized", "resize_reverting"),
    Phase.MIGRATING: Appearance("MIGRATING", "active", "migrating"),
    Phase.EVACUATING: Appearance("REBUILD", "active", "rebuilding"),
    Phase.ERROR: Appearance("ERROR", "error"),
    # Not ERROR even if it was: `server delete --wait` takes that for a failure to delete.
    Phase.DELETING: Appearance("ACTIVE", "active", "deleting"),
    Phase.DELETED: Appearance("DELETED", "deleted"),
}
HOST_FIELDS = {"host": True, "hypervisor_hostname": True}
_NO_STATE, _RUNNING, _SHUT_DOWN = 0, 1, 4


def _in_utc(text: object) -> datetime:
    try:
        moment = datetime.fromisoformat(str(text))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError("give a time such as 2026-03-01 or 2026-03-01T09:00+01:00") from None


Metadata = Annotated[dict[Label, ShortText], Field(max_length=servers.MOST_PROPERTIES)]
Moment = Annotated[datetime, BeforeValidator(_in_utc)]


class Changes(Paged):
    since: Moment | None = Field(default=None, alias="changes-since")
    before: Moment | None = Field(default=None, alias="changes-before")

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        return self.since, self.before


class Fault(Output):
    code: int = 500
    message: str
    created: Instant


class Server(Output):
    id: str
    name: str
    description: Annotated[str | None, Since(2, 19)]
    status: str
    tenant_id: str
    user_id: str
    metadata: dict[str, str]
    image: dict[str, Any]
    flavor: dict[str, Any]
    addresses: dict[str, Any]
    key_name: str | None
    config_drive: str
    server_groups: Annotated[list[str], Since(2, 71)]
    tags: Annotated[list[str], Since(2, 26)] = Field(default=[])
    host_id: str = Field(serialization_alias="hostId")
    fault: Fault | None = Field(exclude_if=lambda fault: fault is None)
    created: Instant
    updated: Instant
    launched_at: Instant | None = Field(serialization_alias="OS-SRV-USG:launched_at")
    deleted_at: Instant | None = Field(serialization_alias="OS-SRV-USG:terminated_at")
    zone: str = Field(serialization_alias="OS-EXT-AZ:availability_zone")
    vm_state: str = Field(serialization_alias="OS-EXT-STS:vm_state")
    task_state: str | None = Field(serialization_alias="OS-EXT-STS:task_state")
    power_state: int = Field(serialization_alias="OS-EXT-STS:power_state")
    host: str | None = Field(serialization_alias="OS-EXT-SRV-ATTR:host")
    hypervisor_hostname: str | None = Field(serialization_alias="OS-EXT-SRV-ATTR:hypervisor_hostname")
    links: list[Link]


class OneServer(Output):
    server: Server


class ServerList(Output):
    servers: list[Server]
    servers_links: list[Link] = Field(exclude_if=lambda links: not links)


def view(call: Call, server: Row) -> Server:
    return Server(
        **APPEARANCE[server.phase]._asdict(),
        id=server.uuid,
        name=server.name,
        description=server.description,
        tenant_id=server.project_id,
        user_id=server.user_id,
        metadata=server.properties,
        image={"id": server.image_id, "links": []},
        flavor=_flavor(call, server.flavor),
        addresses=_addresses(server),
        key_name=server.key_name,
        config_drive="True" if servers.is_guest(server) else "",
        server_groups=[server.group_uuid] if server.group_uuid else [],
        host_id=_host_id(server),
        fault=Fault(message=server.fault, created=server.updated_at) if server.fault else None,
        created=server.created_at,
        updated=server.updated_at,
        launched_at=server.launched_at,
        deleted_at=server.deleted_at,
        zone=server.zone or "",
        power_state=_power_state(server),
        host=server.host_name,
        hypervisor_hostname=server.host_name,
        links=call.links(f"/v2.1/servers/{server.uuid}"),
    )


def _addresses(server: Row) -> dict[str, Any]:
    if not server.addresses or server.deleted_at:
        return {}
    nic = {"OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": guests.mac_of(server.uuid)}
    return {
        "default": [
            {"version": ipaddress.ip_address(each).version, "addr": each, **nic} for each in server.addresses
        ]
    }


def _host_id(server: Row) -> str:
    """It tells a project which of its servers share a host, and nothing more."""
    return (
        hashlib.sha224(f"{server.project_id}{server.host_uuid}".encode()).hexdigest()
        if server.host_uuid
        else ""
    )


def _power_state(server: Row) -> int:
    if not server.launched_at or server.phase in (Phase.ERROR, Phase.DELETED):
        return _NO_STATE
    return (
        _RUNNING
        if server.phase == Phase.STOPPING or (server.wants_running and server.phase != Phase.STARTING)
        else _SHUT_DOWN
    )


def _flavor(call: Call, flavor: dict[str, Any]) -> dict[str, Any]:
    if call.version < (2, 47):
        return {"id": flavor["flavor_id"], "links": call.links(f"/v2.1/flavors/{flavor['flavor_id']}")}
    sizes = {name: flavor[name] for name in ("vcpus", "ram", "disk", "ephemeral", "swap", "extra_specs")}
    return {"original_name": flavor["name"], **sizes}
