"""The accelerator service's metrics: how each model of device is used."""

from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sa

from accel_agent import deployables
from rackwright_common.metrics import Gauge
from rackwright_common.runtime import Runtime

_STATES = "free", "held", "quarantined", "missing", "unavailable"


def read(conn: sa.Connection, _runtime: Runtime) -> Iterator[Gauge]:
    counts = Counter[tuple[str, str, str, str]]()
    for row in deployables.census(conn):
        kind = row.type, f"{row.vendor_id}:{row.product_id}", row.resource_class
        counts.update({(*kind, state): 0 for state in _STATES})
        troubles = {"missing": row.missing, "quarantined": row.quarantined, "held": row.held}
        state = next(
            (name for name, holds in troubles.items() if holds), "unavailable" if row.off else "free"
        )
        counts[(*kind, state)] += row.units
    yield Gauge(
        "accelerators",
        "Units of devices: whole cards, MIG instances, vGPUs and virtual functions.",
        ["type", "model", "resource_class", "state"],
        [(*labels, count) for labels, count in counts.items()],
    )
