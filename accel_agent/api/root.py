"""The Accelerator API's versions."""

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import MajorVersion, NamedVersionList, major_version
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Microversions, Version

MICROVERSIONS = Microversions(
    "accelerator", Version(2, 0), Version(2, 3), range_header="OpenStack-API-{}-Version"
)
routes = Routes()


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> NamedVersionList:
    version = major_version(call, "v2", "/v2/", MICROVERSIONS)
    about = "Rackwright's devices, device profiles and accelerator requests."
    return NamedVersionList(
        name="Accelerator API", description=about, default_version=version, versions=[version]
    )


@routes.get("/v2", DISCOVERY)
def show_version(call: Call) -> MajorVersion:
    return major_version(call, "v2.0", "/v2/", MICROVERSIONS)
