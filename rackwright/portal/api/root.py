"""The Identity API's versions."""

from rackwright_common.auth.rules import DISCOVERY
from rackwright_common.http.call import Call
from rackwright_common.http.discovery import MajorVersion, OneVersion
from rackwright_common.http.models import Output
from rackwright_common.http.routes import Routes

routes = Routes()


class IdentityVersions(Output):
    versions: dict[str, list[MajorVersion]]


@routes.get("/", DISCOVERY)
def list_versions(call: Call) -> IdentityVersions:
    return IdentityVersions(versions={"values": [show_version(call).version]})


@routes.get("/v3", DISCOVERY)
def show_version(call: Call) -> OneVersion:
    return OneVersion(version=MajorVersion(id="v3.14", status="stable", links=call.links("/v3/")))
