"""What the inventory and image services mount and run."""

from inventory_api import (
    allocations,
    conductors,
    gauges,
    images,
    offers,
    power_sync,
    provisioning,
    steps,
    unsealed_secrets,
)
from inventory_api.api import (
    chassis,
    deployments,
    drivers,
    imports,
    node_management,
    node_records,
    node_states,
    node_traits,
    nodes,
    port_groups,
    ports,
    ramdisks,
    root,
)
from inventory_api.api.allocations import routes as allocation_routes
from inventory_api.api.images import routes as image_routes
from inventory_api.deploying import first_boot
from inventory_api.image_data import chunks
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.http.versions import Version
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.service import Service

_OF_NODES = (nodes, node_states, node_management, node_traits, node_records, imports, deployments)
_OTHERS = (root, ports, port_groups, chassis, drivers, ramdisks)


INVENTORY = Service(
    "inventory",
    Api(
        title="Bare Metal",
        service_type="baremetal",
        prefix="/baremetal",
        port=6385,
        routes=[*(route for module in (*_OF_NODES, *_OTHERS) for route in module.routes), *allocation_routes],
        error_shape=error_shapes.fault,
        microversions=root.MICROVERSIONS,
        implied_root="/v1",
        json_suffix_below=Version(1, 91),
    ),
    reconcilers=[
        # A worker is a thread that mostly waits, and a whole rack's BMCs can be dead at once.
        Reconciler(provisioning.TASK, steps.advance, workers=256),
        *power_sync.RECONCILERS,
        allocations.RECONCILER,
        offers.RECONCILER,
        first_boot.RECONCILER,
        unsealed_secrets.RECONCILER,
    ],
    start=conductors.start,
    gauges=gauges.read,
)
IMAGE = Service(
    "image",
    Api(
        title="Image",
        service_type="image",
        prefix="/image",
        port=9292,
        routes=image_routes,
        error_shape=error_shapes.plain,
    ),
    reconcilers=[chunks.RECONCILER],
    start=lambda runtime: runtime.part(images.keep_tidy),
)
