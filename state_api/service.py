"""What the state service mounts and runs."""

from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.service import Service
from state_api.api import agents, jobs, root
from state_api.jobs import EXPIRY, expire

SERVICE = Service(
    "state",
    Api(
        title="State",
        service_type="state",
        prefix="/state",
        port=8000,
        routes=[*root.routes, *jobs.routes, *agents.routes],
        error_shape=error_shapes.plain,
        microversions=root.MICROVERSIONS,
    ),
    reconcilers=[Reconciler(EXPIRY, expire)],
)
