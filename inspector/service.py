"""What the inspector service mounts and runs."""

from inspector import intake, processing
from inspector.api import reports, root
from rackwright_common.http import error_shapes
from rackwright_common.http.api import Api
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.service import Service

SERVICE = Service(
    "inspector",
    Api(
        title="Introspection",
        service_type="baremetal-introspection",
        prefix="/introspection",
        port=5050,
        routes=[*root.routes, *reports.routes],
        error_shape=error_shapes.plain,
        microversions=root.MICROVERSIONS,
    ),
    reconcilers=[Reconciler(intake.TASK, processing.process, workers=2)],
    start=lambda runtime: runtime.part(processing.enabled_hooks),
)
