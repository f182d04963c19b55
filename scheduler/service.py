"""What the scheduler service mounts and runs."""

from rackwright_common.errors import NotFound, SetupError
from rackwright_common.http.api import Api
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service
from scheduler import capacity, gauges, liveness, rpc
from scheduler.api import (
    agents,
    allocations,
    candidates,
    groups,
    hosts,
    inventories,
    provider_aggregates,
    providers,
    resource_classes,
    root,
    schedule,
    traits,
    usages,
)
from scheduler.api.dialect import PlacementDialect
from scheduler.control_services import Presence
from scheduler.deciding import receipts
from scheduler.work_watch import WorkWatch

_RESOURCES = (
    root,
    providers,
    inventories,
    traits,
    provider_aggregates,
    resource_classes,
    allocations,
    usages,
    candidates,
    schedule,
    groups,
    hosts,
    agents,
)


def _start(runtime: Runtime) -> None:
    if runtime.conf.service_down_time < 2 * runtime.conf.report_interval:
        raise SetupError(
            "service_down_time must be at least twice report_interval, or healthy hosts would go down."
        )
    runtime.part(liveness.Heartbeats)
    runtime.part(WorkWatch)
    rpc.serve(runtime)
    runtime.part(Presence).announce("scheduler")


SERVICE = Service(
    "scheduler",
    Api(
        title="Placement",
        service_type="placement",
        prefix="/placement",
        port=8778,
        routes=[route for module in _RESOURCES for route in module.routes],
        error_shape=root.error_shape,
        microversions=root.MICROVERSIONS,
        too_new=NotFound,
        dialect=PlacementDialect,
        html_errors=True,
    ),
    reconcilers=[liveness.RECONCILER, capacity.RECONCILER, receipts.RECONCILER],
    start=_start,
    gauges=gauges.read,
)
