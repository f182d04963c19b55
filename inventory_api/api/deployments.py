"""Our own way to deploy: the image, the config drive and the joining in one call, and the progress."""

from dataclasses import replace
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import Field

from inventory_api import node_secrets, nodes, verbs
from inventory_api.api.node_states import SET_PROVISION, wishes_of
from inventory_api.api.nodes import READ, UPDATE
from inventory_api.deploying import first_boot, image_sources, orders
from inventory_api.states import Provision
from rackwright_common.auth.rules import ADMIT
from rackwright_common.db.columns import Row
from rackwright_common.errors import Conflict
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, Output, Paged
from rackwright_common.http.routes import LARGE_BODY_LIMIT, Routes
from scheduler import hosts

routes = Routes()


class NewDeployment(Input):
    image: str = Field(min_length=1, max_length=4096, description="An image's name or id, or a URL.")
    checksum: str | None = Field(default=None, max_length=4096)
    disk_format: Literal["raw", "qcow2"] | None = None
    root_device: dict[str, Any] | None = None
    configdrive: dict[str, Any] | str | None = None
    join: first_boot.Terms | Literal[False] | None = Field(
        default=None, description="By default, as last time."
    )
    rebuild: bool = False
    force: bool = False
    dry_run: bool = False


class Deployment(Output):
    node_uuid: str
    node_name: str | None
    image: str
    provision_state: str
    step: str | None
    last_error: str | None
    join: first_boot.Terms | None
    stage: first_boot.Stage | None = Field(description="How far its system has come in joining.")
    host: str | None


class DeploymentList(Output):
    deployments: list[Deployment]
    next: str | None


@routes.post(
    "/v1/nodes/<ident>/deployment",
    SET_PROVISION,
    status=202,
    also=(UPDATE, ADMIT),
    body_limit=LARGE_BODY_LIMIT,
)
def deploy_node(call: Call, ident: str, body: NewDeployment) -> dict[str, str]:
    call.require(UPDATE)
    given = {
        "image_source": body.image,
        "image_checksum": body.checksum,
        "image_disk_format": body.disk_format,
        "root_device": body.root_device,
    }
    wishes = replace(wishes_of(call, body.configdrive), joining=body.join, keeps_parts=True, force=body.force)
    with call.db.rehearsal() if body.dry_run else call.db.write() as conn:
        node = nodes.get_to_change(conn, ident)
        _refuse_surprise(conn, node, body)
        info = {key: value for key, value in node.instance_info.items() if key not in image_sources.KEYS}
        info |= {key: value for key, value in given.items() if value}
        node = nodes.change(conn, node, **node_secrets.seal_instance_info(call.runtime.vault, info, node))
        rebuilds = body.rebuild and node.provision_state != Provision.AVAILABLE
        verbs.carry_out(conn, call.runtime, node, verbs.Request("rebuild" if rebuilds else "active", wishes))
    return {"node_uuid": node.uuid}


def _refuse_surprise(conn: sa.Connection, node: Row, body: NewDeployment) -> None:
    """A pattern may take in more nodes than were meant. The stock verbs name each node, and are believed."""
    name = nodes.label(node)
    if orders.is_whole(conn, node) and not body.rebuild:
        raise Conflict(f"Node {name} holds a system. To write over it, add --rebuild.")
    is_anothers = node.instance_uuid not in (None, node.allocation_uuid)
    if node.provision_state == Provision.AVAILABLE and is_anothers and not body.force:
        raise Conflict(
            f"Node {name} has the instance {node.instance_uuid}. If that runs on it, adopt the node. "
            "To write over it, add --force."
        )


@routes.get("/v1/deployments", READ)
def list_deployments(call: Call, query: Paged) -> DeploymentList:
    with call.db.read() as conn:
        page = orders.page(conn, call.window(query))
        names = hosts.names_of(conn, [row.host_uuid for row in page.rows if row.host_uuid])
    found = [
        Deployment(
            node_uuid=row.uuid,
            node_name=row.name,
            image=row.image_name,
            provision_state=row.provision_state,
            step=row.step,
            last_error=row.last_error,
            join=row.joining,
            stage=row.stage,
            host=names.get(row.host_uuid),
        )
        for row in page.rows
    ]
    return DeploymentList(deployments=found, next=call.next_url(page))
