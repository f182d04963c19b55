"""Importing a list of nodes."""

from typing import Any, Literal

from pydantic import Field, TypeAdapter

from inventory_api import drivers, importing
from inventory_api.api.chassis import ChassisSettings
from inventory_api.api.node_models import NewNode
from inventory_api.api.port_groups import GroupSettings
from inventory_api.fields import Mac, PortDetails
from rackwright_common.auth.rules import ADMIN, Rule
from rackwright_common.errors import Invalid
from rackwright_common.http import json_input
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Label, Output, UuidText
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes
from scheduler.vocabulary import Trait

IMPORT = Rule("baremetal:node:import", ADMIN, "Enrol and change nodes from a list.")
MOST_NODES = 10_000
routes = Routes()


class ListedPort(PortDetails):
    address: Mac
    uuid: UuidText | None = None
    portgroup_uuid: UuidText | None = None


class ListedGroup(GroupSettings):
    uuid: UuidText
    node_uuid: str = ""


class ListedChassis(ChassisSettings):
    uuid: UuidText


class ListedNode(NewNode):
    driver: Label = drivers.MANUAL
    traits: list[Trait] = Field(default=[])
    ports: list[ListedPort] = Field(default=[], max_length=256)
    portgroups: list[ListedGroup] = Field(default=[], max_length=256)
    chassis: ListedChassis | None = None


class Listed(Input):
    place: Label  # Such as "racks.csv, row 7".
    node: dict[str, Any] = Field(
        description="A node as it is created, plus traits, ports, portgroups and chassis."
    )


class ImportRequest(Input):
    nodes: list[Listed] = Field(max_length=MOST_NODES)
    fallbacks: dict[Literal["username", "password"], str] = Field(
        default={}, description="For BMCs that have none."
    )
    problems: list[str] = Field(
        default=[], description="Those that the client found, to be listed with the rest."
    )
    dry_run: bool = False


class Imported(Output):
    place: str
    action: Literal["create", "update", "keep"]
    uuid: str | None
    name: str | None
    changes: list[str]


class ImportResult(Output):
    nodes: list[Imported]


@routes.post("/v1/node_imports", IMPORT, body_limit=LARGE_BODY_LIMIT, slow=True)
def import_nodes(call: Call, body: ImportRequest) -> ImportResult:
    adapter, known = TypeAdapter(ListedNode), list(ListedNode.model_fields)
    entries, problems = [], [*body.problems]
    for listed in body.nodes:
        try:
            entries.append(_entry(listed.place, json_input.validate(adapter, listed.node, known=known), body))
        except Invalid as error:
            problems.append(f"{listed.place}: {error.message}")
    results = importing.run(call.runtime, entries, problems, dry_run=body.dry_run)
    return ImportResult(nodes=[Imported(**result) for result in results])


def _entry(place: str, node: ListedNode, request: ImportRequest) -> importing.Entry:
    given = node.model_fields_set & NewNode.model_fields.keys()
    return importing.Entry(
        place,
        {key: value for key, value in node.columns().items() if key in given},
        node.traits,
        [port.model_dump(exclude_unset=True) for port in node.ports],
        [group.model_dump() for group in node.portgroups],
        node.chassis.model_dump() if node.chassis else None,
        {str(key): value for key, value in request.fallbacks.items()},
    )
