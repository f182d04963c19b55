"""What the compute service mounts and runs."""

from compute_api import deadlines, gauges, placing, staging
from compute_api.address_pool import Pool
from compute_api.api import (
    agents,
    aggregates,
    audit,
    explanations,
    flavors,
    hosts,
    hypervisors,
    key_pairs,
    migrations,
    new_servers,
    queue,
    quotas,
    root,
    server_actions,
    server_groups,
    server_history,
    servers,
    services,
    suggestions,
    usage,
    zones,
)
from compute_api.servers import DEADLINES, PLACING
from rackwright_common.errors import Invalid
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service
from scheduler import rpc
from scheduler.control_services import Presence
from scheduler.plugins.enabled import Enabled


def _start(runtime: Runtime) -> None:
    Pool.configured(runtime.conf)
    with runtime.db.write() as conn:
        deadlines.give_time_again(conn, runtime.conf)
    runtime.part(Enabled)
    runtime.part(Presence).announce("compute")
    if runtime.bus.in_process:  # No other process can be asked. A snapshot is only a cache, so keep one here.
        rpc.serve(runtime)


SERVICE = Service(
    "compute",
    Api(
        title="Compute",
        service_type="compute",
        prefix="/compute",
        port=8774,
        routes=[
            *root.routes,
            *flavors.routes,
            *aggregates.routes,
            *services.routes,
            *zones.routes,
            *hypervisors.routes,
            *hosts.routes,
            *suggestions.routes,
            *key_pairs.routes,
            *server_groups.routes,
            *quotas.routes,
            *new_servers.routes,
            *servers.routes,
            *server_actions.routes,
            *server_history.routes,
            *migrations.routes,
            *queue.routes,
            *explanations.routes,
            *audit.routes,
            *usage.routes,
            *agents.routes,
        ],
        error_shape=root.error_shape,
        microversions=root.MICROVERSIONS,
        too_new=Invalid,
        catalog_path="/v2.1",
    ),
    reconcilers=[
        Reconciler(PLACING, placing.place, at_start=True),
        Reconciler(DEADLINES, deadlines.enforce),
        staging.RECONCILER,
    ],
    start=_start,
    gauges=gauges.read,
)
