"""Making decisions on this process's snapshot."""

import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from rackwright_common.plugins import Plugins
from rackwright_common.runtime import Runtime
from scheduler import device_fit, filtering, weighing
from scheduler.decisions import Choice, Decision, Explanation, Request
from scheduler.host_records import HostRecord
from scheduler.interfaces import Filter, Weigher
from scheduler.snapshot import Snapshot

LOG = logging.getLogger(__name__)

FILTERS = Plugins[type[Filter]]("scheduler.filters", "FILTER", "rackwright.filters")
WEIGHERS = Plugins[type[Weigher]]("scheduler.weighers", "WEIGHER", "rackwright.weighers")


class Decider:
    def __init__(self, runtime: Runtime) -> None:
        conf, options = runtime.conf, runtime.conf.filter_scheduler
        filters = FILTERS.named(options.enabled_filters, "[filter_scheduler] enabled_filters")
        weighers = WEIGHERS.named(options.weight_classes, "[filter_scheduler] weight_classes")
        self._filters = [make(conf) for make in filters.values()]
        self._weighers = {name: make(conf) for name, make in weighers.items()}
        self._offers = conf.scheduler.max_attempts
        self._hosts = Snapshot(conf.default_availability_zone)
        self._random = np.random.default_rng()
        self._lock = threading.Lock()

    def decide(self, conn: sa.Connection, requests: Sequence[Request]) -> list[Decision]:
        """Each request is decided as if those before it had been claimed."""
        with self._lock:
            self._hosts.refresh(conn)
            decisions, fresh = [], True
            for request in requests:
                try:
                    decision = self._decide(request, fresh)
                except Exception as error:  # A plug-in that fails on one request must not hold up the rest.
                    LOG.exception("A decision failed.")
                    summary = f"A filter or weigher raised {type(error).__name__}. See the scheduler's log."
                    explanation = Explanation(summary=summary, hosts=len(self._hosts), steps=())
                    decision = Decision(placements=(), explanation=explanation)
                decisions.append(decision)
                # A gang that was refused part of the way through has also left its members on the snapshot.
                fresh = fresh and not decision.placements and request.count == 1
            return decisions

    def _decide(self, request: Request, fresh: bool) -> Decision:
        request = device_fit.with_devices_apart(request, self._hosts.device_kinds)
        most = self._offers if request.count == 1 else 1
        placements: list[Choice] = []
        explanations = []
        for placed in range(request.count):
            fitting, explanation = filtering.narrow(self._hosts, request, self._filters)
            if not fitting.any():
                if placed:
                    summary = f"Only {placed} of {request.count} fit. For the next one: {explanation.summary}"
                    explanation = explanation.model_copy(update={"summary": summary})
                return Decision(placements=(), explanation=explanation, final=fresh)
            ranked = weighing.rank(self._hosts, request, fitting, self._weighers, most, self._random)
            best, *alternates = (_choice(self._hosts.record(row), request, scores) for row, scores in ranked)
            self._hosts.assume(best)
            placements.append(best)
            explanations.append(explanation)
        return Decision(
            placements=tuple(placements), alternates=tuple(alternates), explanation=explanations[0]
        )


def _choice(host: HostRecord, request: Request, scores: dict[str, float]) -> Choice:
    picks = device_fit.pick(host, request.devices)
    class_of = {device.provider_uuid: device.kind.resource_class for device in host.devices}
    allocations: dict[str, Counter[str]] = defaultdict(Counter)
    if request.resources:
        allocations[host.uuid].update(request.resources)
    for pick in picks:
        allocations[pick.provider_uuid][class_of[pick.provider_uuid]] += 1
    return Choice(
        host_uuid=host.uuid,
        host_name=host.name,
        zone=host.zone,
        revision=host.revision,
        allocations={provider: dict(amounts) for provider, amounts in allocations.items()},
        devices=tuple(picks),
        scores=scores,
    )
