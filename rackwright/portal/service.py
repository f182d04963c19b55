"""What the portal mounts and runs."""

from rackwright.portal import catalog
from rackwright.portal.api import directory, events, hosts, root, tokens
from rackwright_common import housekeeping
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.service import Service

SERVICE = Service(
    "portal",
    Api(
        title="Identity",
        service_type=catalog.IDENTITY,
        prefix="/identity",
        port=5000,
        routes=[*root.routes, *tokens.routes, *directory.routes, *hosts.routes, *events.routes],
        error_shape=error_shapes.plain,
    ),
    reconcilers=[housekeeping.RECONCILER],
)
