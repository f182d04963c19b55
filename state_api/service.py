"""What the state service mounts and runs."""

from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service
from scheduler import convergence, rpc
from state_api import drift, endings, gauges, newcomers, pruning, results, rollouts
from state_api.api import agents, hosts, jobs, root
from state_api.jobs import DRIFT, ENDING, EXPIRY, ROLLOUT


def _start(runtime: Runtime) -> None:
    if runtime.bus.in_process:  # Drains need decisions, and no other process can be asked.
        rpc.serve(runtime)


SERVICE = Service(
    "state",
    Api(
        title="State",
        service_type="state",
        prefix="/state",
        port=8000,
        routes=[*root.routes, *jobs.routes, *hosts.routes, *agents.routes],
        error_shape=error_shapes.plain,
        microversions=root.MICROVERSIONS,
    ),
    reconcilers=[
        Reconciler(EXPIRY, results.expire),
        Reconciler(ENDING, endings.watch),
        Reconciler(ROLLOUT, rollouts.advance, workers=4),
        Reconciler(convergence.NEWCOMERS, newcomers.converge, at_start=True),
        Reconciler(DRIFT, drift.watch, at_start=True),
        pruning.RECONCILER,
    ],
    start=_start,
    gauges=gauges.read,
)
