"""What the accelerator service mounts."""

from accel_agent.api import devices, profiles, requests, root
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.service import Service

SERVICE = Service(
    "accelerator",
    Api(
        title="Accelerator",
        service_type="accelerator",
        prefix="/accelerator",
        port=6666,
        routes=[*root.routes, *devices.routes, *profiles.routes, *requests.routes],
        error_shape=error_shapes.fault,
        microversions=root.MICROVERSIONS,
    ),
)
