"""What the inspector service mounts and runs."""

from inspector import discovery, hook_chain, processing
from inspector.api import comparisons, inspection_rules, introspections, reports, root, rules
from inspector.hooks import accelerators
from inspector.rules.store import Rules
from inventory_api.api import boot, ramdisks
from inventory_api.boot import supervisor
from inventory_api.reports import TASK, prune
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.runtime import Runtime
from rackwright_common.service import Service

BARE_METAL_ROUTES = (*reports.bare_metal_routes, *inspection_rules.routes)
_MODULES = (root, reports, introspections, comparisons, rules, boot)


def _start(runtime: Runtime) -> None:
    for part in (hook_chain.enabled_hooks, discovery.template, Rules):
        runtime.part(part)
    accelerators.known_devices(runtime.conf.accelerators.known_devices)
    # Here, because machines fetch the ramdisk from the address that they call back to.
    supervisor.start(runtime)


SERVICE = Service(
    "inspector",
    Api(
        title="Introspection",
        service_type="baremetal-introspection",
        prefix="/introspection",
        port=5050,
        routes=[
            *(route for module in _MODULES for route in module.routes),
            *ramdisks.boot_routes,
        ],
        error_shape=error_shapes.plain,
        microversions=root.MICROVERSIONS,
    ),
    reconcilers=[
        Reconciler(TASK, processing.process, workers=4),
        Reconciler("inspector.pruning", prune, at_start=True),
    ],
    start=_start,
)
