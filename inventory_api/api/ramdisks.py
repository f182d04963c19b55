"""What the agent in a ramdisk calls."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from inventory_api import images, nodes, ramdisk_agents
from inventory_api.boot.networks import ProvisioningNetworks
from inventory_api.boot.scripts import RAMDISK_API
from inventory_api.deploying import orders
from inventory_api.signals import Signals
from inventory_api.states import Contact, Step
from rackwright_common.auth.rules import Open
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, LenientInput, ShortText, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.streams import Download
from rackwright_common.http.versions import Since

RAMDISK = Open("A ramdisk has no credential. It is heard only from the provisioning networks.")
routes = Routes(since=Since(1, 22), too_old=NotFound)
_unversioned = Routes()


class LookupQuery(Input):
    addresses: str = ""
    node_uuid: UuidText | None = None


class Heartbeat(LenientInput):
    callback_url: Annotated[str, Field(pattern=r"^https?://[!-~]{1,255}$")]
    agent_token: ShortText | None = None
    agent_version: ShortText | None = None
    agent_verify_ca: Annotated[str, Field(max_length=8192)] | None = None


def require_provisioning_network(call: Call) -> None:
    call.runtime.part(ProvisioningNetworks).require(call.address, call.headers)


@routes.get("/v1/lookup", RAMDISK)
def look_up_node(call: Call, query: LookupQuery) -> dict[str, Any]:
    require_provisioning_network(call)
    signals = Signals.of(macs=query.addresses.split(","))
    if not (signals.macs or query.node_uuid):
        raise Invalid("addresses: give at least one MAC address, or node_uuid.")
    with call.db.write() as conn:
        node = ramdisk_agents.look_up(conn, query.node_uuid, signals)
        return ramdisk_agents.welcome(conn, call.runtime, node)


@routes.post("/v1/heartbeat/<ident>", RAMDISK, status=202)
def take_heartbeat(call: Call, ident: str, body: Heartbeat) -> None:
    require_provisioning_network(call)
    api = call.url(RAMDISK_API * call.path.startswith(RAMDISK_API))
    contact = Contact(url=body.callback_url, certificate=body.agent_verify_ca, address=call.address, api=api)
    with call.db.write() as conn:
        node = ramdisk_agents.look_up(conn, ident, Signals())
        ramdisk_agents.take_heartbeat(conn, node, body.agent_token, contact, body.agent_version)


@_unversioned.get("/v1/nodes/<ident>/deployment/image", RAMDISK)
def download_image_to_write(call: Call, ident: str) -> Download:
    require_provisioning_network(call)
    with call.db.read() as conn:
        node = nodes.find(conn, ident)
        asker = node.intent["contact"]["address"] if node and node.step == Step.WRITE_IMAGE else None
        order = orders.find(conn, node.uuid) if node else None
        if not (order and order.image_uuid and ramdisk_agents.is_same_address(asker, call.address)):
            raise NotFound("Only a node's ramdisk gets its image, while it writes that.")
        image = images.get(conn, order.image_uuid)
    return Download(images.open_data(call.runtime, image))


routes += _unversioned
# The inspector service mounts these too, so that machines need to reach only the port that they boot from.
boot_routes = Routes()
boot_routes += [replace(route, path=RAMDISK_API + route.path, since=None) for route in routes]


@boot_routes.get(RAMDISK_API, RAMDISK)
def show_ramdisk_version(call: Call) -> dict[str, Any]:
    """The agent sends its token and its certificate only to a server of at least this version."""
    return {"default_version": {"version": "1.68"}}
