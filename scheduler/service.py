"""What the scheduler service mounts and runs."""

from rackwright_common.errors import NotFound, SetupError
from rackwright_common.http.api import Api
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service
from scheduler import capacity, liveness, rpc
from scheduler.api import agents, allocations, hosts, providers, root, schedule
from scheduler.work_watch import WorkWatch


def _start(runtime: Runtime) -> None:
    if runtime.conf.service_down_time < 2 * runtime.conf.report_interval:
        raise SetupError(
            "service_down_time must be at least twice report_interval, or healthy hosts would go down."
        )
    runtime.part(liveness.Heartbeats)
    runtime.part(WorkWatch)
    rpc.serve(runtime)


SERVICE = Service(
    "scheduler",
    Api(
        title="Placement",
        service_type="placement",
        prefix="/placement",
        port=8778,
        routes=[
            *root.routes,
            *providers.routes,
            *allocations.routes,
            *schedule.routes,
            *hosts.routes,
            *agents.routes,
        ],
        error_shape=root.error_shape,
        microversions=root.MICROVERSIONS,
        too_new=NotFound,
    ),
    reconcilers=[liveness.RECONCILER, capacity.RECONCILER],
    start=_start,
)
