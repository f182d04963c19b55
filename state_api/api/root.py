"""The State API's versions."""

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import VersionList, major_version
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Microversions, Version

MICROVERSIONS = Microversions("state", Version(1, 0), Version(1, 0))
routes = Routes()


@routes.get("/", DISCOVERY)
@routes.get("/v1", DISCOVERY)
def list_versions(call: Call) -> VersionList:
    return VersionList(versions=[major_version(call, "v1", "/v1/", MICROVERSIONS)])
