"""The Placement API's versions and its shape of error."""

from http import HTTPStatus
from typing import Any

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.errors import RackwrightError
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import VersionList, major_version
from rackwright_common.http.routes import Routes
from rackwright_common.http.versions import Microversions, Version
from rackwright_common.logs import current_cause

MICROVERSIONS = Microversions("placement", Version(1, 0), Version(1, 39))
routes = Routes()
# Placement's words for what the shared plumbing refuses.
_LEADS = {
    "no_route": "The resource could not be found. ",
    "not_json": "Malformed JSON: ",
    "no_method": "The method {method} is not allowed for this resource. ",
}


def error_shape(error: RackwrightError) -> dict[str, Any]:
    details = dict(error.details)
    beside = {"explanation": details.pop("explanation")} if "explanation" in details else {}
    entry = {
        "status": error.status,
        "title": HTTPStatus(error.status).phrase,
        "detail": _LEADS.get(error.code, "").format(**details) + error.message,
        "code": f"placement.{'undefined_code' if error.code in (type(error).code, *_LEADS) else error.code}",
        "request_id": current_cause().request_id,
    }
    return {"errors": [entry | details], **beside}


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> VersionList:
    version = major_version(call, "v1.0", "/", MICROVERSIONS)
    version.links[0].href = ""  # It is the document's own URL, whatever proxy stands before it.
    return VersionList(versions=[version])
