"""Nodes on the wire, with the first version of each field."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from inventory_api.api.field_choice import ListQuery
from inventory_api.states import Provision
from rackwright_common.db.columns import Row
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Instant, Label, Link, Output, UuidText, as_uuid
from rackwright_common.http.versions import Since

SUMMARY = frozenset({"uuid", "name", "instance_uuid", "power_state", "provision_state", "maintenance"})


def _usable_in_urls(name: str) -> str:
    if as_uuid(name) or name in ("detail", ".", ".."):
        raise ValueError("a name must not be a UUID, or a word that URLs already use")
    return name


NodeName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._~-]{1,255}$"), AfterValidator(_usable_in_urls)]


class NodeSettings(Input):
    """What an operator may set and change."""

    driver: Label
    name: Annotated[NodeName | None, Since(1, 5)] = None
    driver_info: dict[str, Any] = Field(default={})
    properties: dict[str, Any] = Field(default={})
    extra: dict[str, Any] = Field(default={})
    resource_class: Annotated[Annotated[str, Field(max_length=80)] | None, Since(1, 21)] = None
    inspect_interface: Annotated[Label | None, Since(1, 31)] = None
    description: Annotated[Annotated[str, Field(max_length=4096)] | None, Since(1, 51)] = None


class NewNode(NodeSettings):
    uuid: UuidText | None = None


class PatchOperation(Input):
    op: Literal["add", "replace", "remove"]
    path: Annotated[str, Field(pattern=r"^/", max_length=1024)]
    value: Any = None


class NodeQuery(ListQuery):
    provision_state: Annotated[Provision | None, Since(1, 9)] = None
    driver: Annotated[str | None, Since(1, 16)] = None
    resource_class: Annotated[str | None, Since(1, 21)] = None


class NodeStates(Output):
    power_state: str | None
    target_power_state: str | None
    provision_state: str | None
    target_provision_state: str | None
    provision_updated_at: Instant | None
    last_error: str | None


class Node(NodeStates):
    uuid: str
    name: Annotated[str | None, Since(1, 5)]
    description: Annotated[str | None, Since(1, 51)]
    driver: str
    driver_info: dict[str, Any]
    inspect_interface: Annotated[str, Since(1, 31)]
    resource_class: Annotated[str | None, Since(1, 21)]
    properties: dict[str, Any]
    extra: dict[str, Any]
    inspection_started_at: Annotated[Instant | None, Since(1, 6)]
    inspection_finished_at: Annotated[Instant | None, Since(1, 6)]
    instance_uuid: str | None  # The uuid of the host that runs on it.
    maintenance: bool = False
    created_at: Instant
    updated_at: Instant | None
    links: list[Link]


class NodeList(Output):
    nodes: list[Node]
    next: str | None = Field(default=None, exclude_if=lambda value: value is None)


def view(call: Call, node: Row) -> Node:
    shown = {"instance_uuid": node.host_uuid, "links": call.links(f"/v1/nodes/{node.uuid}")}
    if node.provision_state == Provision.AVAILABLE and call.version < (1, 2):
        shown["provision_state"] = None
    if node.provision_state == Provision.INSPECT_WAIT and call.version < (1, 39):
        shown["provision_state"] = Provision.INSPECTING
    return Node.model_validate({**node._mapping, **shown})
