"""The Compute API's versions and its shape of error."""

from typing import Any

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.errors import RackwrightError
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import OneVersion, VersionList, major_version
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Microversions, Version

MICROVERSIONS = Microversions(
    "compute", Version(2, 1), Version(2, 88), legacy_header="X-OpenStack-Nova-API-Version"
)
_FAULTS = {
    400: "badRequest",
    401: "unauthorized",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
    429: "overLimit",
    503: "serviceUnavailable",
}
routes = Routes()


def error_shape(error: RackwrightError) -> dict[str, Any]:
    return {_FAULTS.get(error.status, "computeFault"): {"code": error.status, "message": error.message}}


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> VersionList:
    return VersionList(versions=[show_version(call).version])


@routes.get("/v2.1", DISCOVERY)
def show_version(call: Call) -> OneVersion:
    return OneVersion(version=major_version(call, "v2.1", "/v2.1/", MICROVERSIONS))
