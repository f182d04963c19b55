"""The Bare Metal API's versions."""

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import MajorVersion, NamedVersionList, major_version
from rackwright_common.http.models import Link, Output
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Microversions, Version

MICROVERSIONS = Microversions(
    "baremetal",
    Version(1, 1),
    Version(1, 96),
    legacy_header="X-OpenStack-Ironic-API-Version",
    range_header="X-OpenStack-Ironic-API-{}-Version",
)
routes = Routes()


class BareMetalV1(Output):
    id: str = "v1"
    version: MajorVersion
    links: list[Link]
    nodes: list[Link]
    ports: list[Link]


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> NamedVersionList:
    version = major_version(call, "v1", "/v1/", MICROVERSIONS)
    about = "Rackwright's nodes and ports."
    return NamedVersionList(
        name="Bare Metal API", description=about, default_version=version, versions=[version]
    )


@routes.get("/v1", DISCOVERY)
def show_version(call: Call) -> BareMetalV1:
    version = major_version(call, "v1", "/v1/", MICROVERSIONS)
    return BareMetalV1(
        version=version, links=version.links, nodes=call.links("/v1/nodes/"), ports=call.links("/v1/ports/")
    )
