"""What the inventory and image services mount and run."""

from inventory_api import driver_secrets, provisioning, steps
from inventory_api.api import images, node_states, nodes, ports, root
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.service import Service

INVENTORY = Service(
    "inventory",
    Api(
        title="Bare Metal",
        service_type="baremetal",
        prefix="/baremetal",
        port=6385,
        routes=[*root.routes, *nodes.routes, *node_states.routes, *ports.routes],
        error_shape=error_shapes.fault,
        microversions=root.MICROVERSIONS,
    ),
    reconcilers=[Reconciler(provisioning.TASK, steps.advance, workers=32)],
    start=driver_secrets.check_key,
)

IMAGE = Service(
    "image",
    Api(
        title="Image",
        service_type="image",
        prefix="/image",
        port=9292,
        routes=images.routes,
        error_shape=error_shapes.plain,
    ),
)
