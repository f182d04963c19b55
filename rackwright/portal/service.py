"""What the portal mounts and runs."""

from rackwright.portal import catalog, gauges
from rackwright.portal.api import bundles, dashboard, directory, events, fleet, hosts, root, tokens
from rackwright_common import housekeeping, portal_address
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.outbox.all_sinks import SINKS
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service


def _start(runtime: Runtime) -> None:
    for sink in SINKS:
        sink.start(runtime)


SERVICE = Service(
    "portal",
    Api(
        title="Identity",
        service_type=catalog.IDENTITY,
        prefix=portal_address.PREFIX,
        port=portal_address.PORT,
        routes=[
            *dashboard.at_root(root.routes),
            *dashboard.routes,
            *tokens.routes,
            *directory.routes,
            *hosts.routes,
            *bundles.routes,
            *events.routes,
            *fleet.routes,
        ],
        error_shape=error_shapes.plain,
    ),
    reconcilers=[housekeeping.RECONCILER, *(sink.reconciler for sink in SINKS)],
    start=_start,
    gauges=gauges.read,
)
