"""The Bare Metal API's versions."""

from typing import Any

from inventory_api.api.wire import link
from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import NamedVersionList, major_version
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


_COLLECTIONS = {
    **dict.fromkeys(("nodes", "ports", "chassis", "drivers"), 1),
    "lookup": 22,
    "heartbeat": 22,
    "portgroups": 23,
    "conductors": 49,
    "allocations": 52,
    "shards": 82,
    "inspection_rules": 96,
}
_MEDIA_TYPES = [{"base": "application/json", "type": "application/vnd.openstack.ironic.v1+json"}]


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> NamedVersionList:
    version = major_version(call, "v1", "/v1/", MICROVERSIONS)
    about = "Rackwright's nodes and ports."
    return NamedVersionList(
        name="Bare Metal API", description=about, default_version=version, versions=[version]
    )


@routes.get("/v1", DISCOVERY)
def show_version(call: Call) -> dict[str, Any]:
    version = major_version(call, "v1", "/v1/", MICROVERSIONS).model_dump()
    known = (name for name, minor in _COLLECTIONS.items() if call.version.minor >= minor)
    links = {name: link(call.url(f"/v1/{name}/")) for name in known}
    return {"id": "v1", "version": version, "links": version["links"], "media_types": _MEDIA_TYPES, **links}
