"""What a process tells Prometheus: its own requests, and figures that its services read from the database."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import prometheus_client as prometheus
import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from rackwright_common.auth.rules import SITE_READER, Rule
from rackwright_common.db.faults import TRANSIENT_ERRORS, describe
from rackwright_common.runtime import Runtime

LOG = logging.getLogger(__name__)

READ = Rule("metrics:get", SITE_READER, "Read /metrics. [metrics] token passes as a reader on the system.")
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Gauge(NamedTuple):
    name: str  # Without "rackwright_".
    help: str
    labels: Sequence[str]
    samples: Iterable[Sequence[Any]]  # Each is the labels' values, and then the number.


Gauges = Callable[[sa.Connection, Runtime], Iterable[Gauge]]


class Metrics:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._registry = runtime, prometheus.CollectorRegistry()
        self.sources: list[Gauges] = []
        self._requests = prometheus.Counter(
            "rackwright_requests",
            "Requests answered.",
            ("api", "method", "route", "status"),
            registry=self._registry,
        )
        self._seconds = prometheus.Histogram(
            "rackwright_request_seconds",
            "Time spent on a request, without the waiting of a long poll.",
            ("api",),
            buckets=_BUCKETS,
            registry=self._registry,
        )
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def count_request(self, api: str, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(api, method, route, status).inc()
        self._seconds.labels(api).observe(seconds)

    def page(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Without the database, the process's own figures are still served."""
        try:
            with self._runtime.db.read() as conn:
                conn.execute(sa.select(1))
                read = [_family(gauge) for source in self.sources for gauge in source(conn, self._runtime)]
            is_up = True
        except TRANSIENT_ERRORS as error:
            LOG.warning("Cannot read metrics from the database: %s", describe(error))
            read, is_up = [], False
        yield from read
        yield _family(Gauge("database_up", "Whether the database answered just now.", (), [[is_up]]))
        if not self._runtime.bus.in_process:
            about = "Whether the broker took this process's last message."
            yield _family(Gauge("broker_up", about, (), [[self._runtime.bus.is_reaching]]))


def _family(gauge: Gauge) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"rackwright_{gauge.name}", gauge.help, labels=gauge.labels)
    for *labels, value in gauge.samples:
        family.add_metric(list(map(str, labels)), float(value))
    return family
