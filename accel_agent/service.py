"""What the accelerator service mounts and runs."""

from accel_agent import gauges, nova_events, upkeep
from accel_agent.api import agents, attributes, deployables, devices, profiles, requests, root
from accel_agent.api.listing import AcceleratorDialect
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service

_RESOURCES = (root, devices, deployables, attributes, profiles, requests, agents)


def _start(runtime: Runtime) -> None:
    with runtime.db.write() as conn:
        upkeep.give_time_again(conn, runtime.conf)


SERVICE = Service(
    "accelerator",
    Api(
        title="Accelerator",
        service_type="accelerator",
        prefix="/accelerator",
        port=6666,
        routes=[route for module in _RESOURCES for route in module.routes],
        error_shape=error_shapes.fault,
        microversions=root.MICROVERSIONS,
        dialect=AcceleratorDialect,
        implied_root="/v2",  # Nova and tempest expect the catalog's URL to end in it.
    ),
    reconcilers=[*upkeep.RECONCILERS, nova_events.RECONCILER],
    start=_start,
    gauges=gauges.read,
)
