"""Nodes on the wire, with the first version of each field."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from inventory_api import conductors, drivers, nodes
from inventory_api.api.wire import Listing, ListQuery, Resource, Stored, link
from inventory_api.fields import Group, NodeSettings, Reason
from inventory_api.node_secrets import MASK, is_instance_secret
from inventory_api.states import CLEANING, DEPLOYING, Provision, Step
from rackwright_common.http.call import Call
from rackwright_common.http.models import Instant, Link, Output, ShortText, UuidText
from rackwright_common.http.versions import Since


class NewNode(NodeSettings):
    uuid: UuidText | None = None


class NodeChanges(NodeSettings):
    protected: Annotated[bool, Since(1, 48)] = False
    protected_reason: Annotated[Reason | None, Since(1, 48)] = None


class NodeQuery(ListQuery):
    chassis_uuid: UuidText | None = None
    instance_uuid: UuidText | None = None
    associated: bool | None = None
    maintenance: bool | None = None
    provision_state: Annotated[ShortText | None, Since(1, 9)] = None
    driver: Annotated[str | None, Since(1, 16)] = None
    resource_class: Annotated[str | None, Since(1, 21)] = None
    fault: Annotated[
        Literal["power failure", "clean failure", "rescue abort failure"] | None, Since(1, 42)
    ] = None
    conductor_group: Annotated[Group | None, Since(1, 46)] = None
    conductor: Annotated[str | None, Since(1, 49)] = None
    owner: Annotated[str | None, Since(1, 50)] = None
    description_contains: Annotated[str | None, Since(1, 51)] = None
    retired: Annotated[bool | None, Since(1, 61)] = None
    lessee: Annotated[str | None, Since(1, 65)] = None
    project: Annotated[str | None, Since(1, 65)] = None
    shard: Annotated[str | None, Since(1, 82)] = None
    sharded: Annotated[bool | None, Since(1, 82)] = None
    parent_node: Annotated[str | None, Since(1, 83)] = None
    include_children: Annotated[bool, Since(1, 83)] = False


class NodeStates(Output):
    power_state: str | None
    target_power_state: str | None
    provision_state: str | None
    target_provision_state: str | None
    provision_updated_at: Instant | None
    last_error: str | None
    console_enabled: bool
    raid_config: Annotated[dict[str, Any], Since(1, 12)]
    target_raid_config: Annotated[dict[str, Any], Since(1, 12)]
    boot_mode: Annotated[str | None, Since(1, 75)]
    secure_boot: Annotated[bool | None, Since(1, 75)]


class Node(NodeStates, NodeChanges, Stored):
    uuid: str
    driver_internal_info: Annotated[dict[str, Any], Since(1, 3)]
    inspection_started_at: Annotated[Instant | None, Since(1, 6)]
    inspection_finished_at: Annotated[Instant | None, Since(1, 6)]
    traits: Annotated[list[str], Since(1, 37)]
    fault: Annotated[str | None, Since(1, 42)]
    conductor: Annotated[str, Since(1, 49)]
    allocation_uuid: Annotated[str | None, Since(1, 52)]
    reservation: str | None
    clean_step: Annotated[dict[str, Any], Since(1, 7)]
    deploy_step: Annotated[dict[str, Any], Since(1, 44)]
    service_step: Annotated[dict[str, Any], Since(1, 87)]
    ports: list[Link]
    states: Annotated[list[Link], Since(1, 14)]
    portgroups: Annotated[list[Link], Since(1, 24)]


class NodeList(Listing):
    nodes: list[Node]


# Clients print these, so they are there, as they are on an Ironic node that does not use the feature.
_UNUSED: Mapping[str, Any] = {
    **{
        name: {}
        for name in ("raid_config", "target_raid_config", "clean_step", "deploy_step", "service_step")
    },
    **dict.fromkeys(("reservation", "boot_mode", "secure_boot")),
    **dict.fromkeys(("console_enabled", "disable_power_off"), False),
    "conductor": conductors.HOSTNAME,
}


@functools.cache
def _same_for_all(driver: str) -> dict[str, Any]:
    return {
        **_UNUSED,
        **{f"{kind}_interface": name for kind, name in drivers.named(driver).interfaces.items()},
    }


def _derive(call: Call, values: dict[str, Any], url: str) -> None:
    chosen = {key: values[key] for key in ("boot_interface", "deploy_interface") if values[key]}
    values |= _same_for_all(values["driver"]) | chosen
    if values["provision_state"] in DEPLOYING:
        values["deploy_step"] = {"interface": "deploy", "step": values["step"]}
    elif values["provision_state"] in CLEANING:
        erasing = values["intent"]["erasures"][0] if values["step"] == Step.ERASE else None
        values["clean_step"] = {"interface": "deploy", "step": erasing or values["step"]}
    values["ports"], values["states"] = link(f"{url}/ports"), link(f"{url}/states")
    if info := values["instance_info"]:
        values["instance_info"] = {
            key: MASK if is_instance_secret(key, each) else each for key, each in info.items()
        }
    values["portgroups"] = link(f"{url}/portgroups")
    if values["provision_state"] == Provision.AVAILABLE and call.version < (1, 2):
        values["provision_state"] = None
    if values["provision_state"] == Provision.INSPECT_WAIT and call.version < (1, 39):
        values["provision_state"] = Provision.INSPECTING


_SUMMARY = ("uuid", "name", "description", "instance_uuid", "power_state", "provision_state", "maintenance")
NODES = Resource(Node, "nodes", _SUMMARY, nodes.RECORDS, _derive)
