"""Servers on the wire, with the first version of each field."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AliasChoices, Field

from compute_api.servers import Phase
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Link, Output, Paged, ShortText
from rackwright_common.http.versions import Since


class Appearance(NamedTuple):
    status: str
    vm_state: str
    task_state: str | None = None


APPEARANCE = {
    Phase.SCHEDULING: Appearance("BUILD", "building", "scheduling"),
    Phase.SPAWNING: Appearance("BUILD", "building", "spawning"),
    Phase.ACTIVE: Appearance("ACTIVE", "active"),
    Phase.ERROR: Appearance("ERROR", "error"),
    # Not ERROR even if it was: `server delete --wait` takes that for a failure to delete.
    Phase.DELETING: Appearance("ACTIVE", "active", "deleting"),
    Phase.DELETED: Appearance("DELETED", "deleted"),
}
HOST_FIELDS = {"host": True, "hypervisor_hostname": True}


class BootImage(Input):
    """Clients always describe the image once more as a block device."""

    uuid: str
    boot_index: Literal[0, "0"]
    source_type: Literal["image"]
    destination_type: Literal["local"]
    delete_on_termination: bool = True


class NewServer(Input):
    name: Label
    image_ref: Label = Field(alias="imageRef")
    flavor_ref: Label = Field(alias="flavorRef", coerce_numbers_to_str=True)
    availability_zone: Label | None = None
    host: Annotated[Label | None, Since(2, 74)] = None
    description: Annotated[ShortText | None, Since(2, 19)] = None
    metadata: dict[Label, ShortText] = Field(default={}, max_length=128)
    networks: Literal["auto", "none"] | tuple[()] = "none"  # A lease has no network of its own.
    block_device_mapping_v2: list[BootImage] = Field(default=[], max_length=1)
    min_count: int = Field(default=1, ge=1, le=1)
    max_count: int = Field(default=1, ge=1, le=1)


class NewServerBody(Input):
    server: NewServer
    hints: dict[Label, Any] = Field(
        default={},
        max_length=64,
        validation_alias=AliasChoices("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints"),
    )


class ServerQuery(Paged):
    name: ShortText | None = None
    status: ShortText | None = None
    host: ShortText | None = None
    availability_zone: ShortText | None = None
    project_id: ShortText | None = None
    user_id: ShortText | None = None
    all_tenants: bool = False
    deleted: bool = False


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
    addresses: dict[str, Any] = Field(default={})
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
        fault=Fault(message=server.fault, created=server.updated_at) if server.phase == Phase.ERROR else None,
        created=server.created_at,
        updated=server.updated_at,
        launched_at=server.launched_at,
        deleted_at=server.deleted_at,
        zone=server.zone or "",
        power_state=int(server.phase == Phase.ACTIVE),
        host=server.host_name,
        hypervisor_hostname=server.host_name,
        links=call.links(f"/v2.1/servers/{server.uuid}"),
    )


def _flavor(call: Call, flavor: dict[str, Any]) -> dict[str, Any]:
    if call.version < (2, 47):
        return {"id": flavor["flavor_id"], "links": call.links(f"/v2.1/flavors/{flavor['flavor_id']}")}
    sizes = {name: flavor[name] for name in ("vcpus", "ram", "disk", "ephemeral", "swap", "extra_specs")}
    return {"original_name": flavor["name"], **sizes}
