"""What the agent in a ramdisk calls after its callback."""

from typing import Annotated, Any

from pydantic import Field

from inventory_api import ramdisk_agents
from inventory_api.boot.networks import ProvisioningNetworks
from inventory_api.signals import Signals
from rackwright_common.auth.rules import Open
from rackwright_common.errors import Invalid, NotFound
from rackwright_common.http.call import Call
from rackwright_common.http.models import Input, LenientInput, ShortText, UuidText
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Since

RAMDISK = Open("A ramdisk has no credential. It is heard only from the provisioning networks.")
routes = Routes(since=Since(1, 22), too_old=NotFound)


class LookupQuery(Input):
    addresses: str = ""
    node_uuid: UuidText | None = None


class Heartbeat(LenientInput):
    callback_url: Annotated[str, Field(pattern=r"^https?://\S{1,255}$")]
    agent_token: ShortText | None = None
    agent_version: ShortText | None = None


def require_provisioning_network(call: Call) -> None:
    call.runtime.part(ProvisioningNetworks).require(call.address, call.headers)


@routes.get("/v1/lookup", RAMDISK)
def look_up_node(call: Call, query: LookupQuery) -> dict[str, Any]:
    require_provisioning_network(call)
    signals = Signals.of(macs=query.addresses.split(","))
    if not (signals.macs or query.node_uuid):
        raise Invalid("addresses: give at least one MAC address, or node_uuid.")
    with call.db.write() as conn:
        return ramdisk_agents.welcome(conn, ramdisk_agents.look_up(conn, query.node_uuid, signals))


@routes.post("/v1/heartbeat/<ident>", RAMDISK, status=202)
def take_heartbeat(call: Call, ident: str, body: Heartbeat) -> None:
    require_provisioning_network(call)
    with call.db.write() as conn:
        node = ramdisk_agents.look_up(conn, ident, Signals())
        ramdisk_agents.take_heartbeat(conn, node, body.agent_token, body.callback_url, body.agent_version)
