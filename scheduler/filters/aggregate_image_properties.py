"""Where an aggregate and the image set the same key, the aggregate must list the image's value."""

import functools
from collections.abc import Iterator

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.catalog import is_open_to
from scheduler.snapshot.columns import Snapshot


class AggregateImagePropertiesIsolation(Filter):
    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        options = self.conf.filter_scheduler
        namespace = options.aggregate_image_properties_isolation_namespace
        prefix = namespace + options.aggregate_image_properties_isolation_separator if namespace else ""
        for key, value in request.image_properties.items():
            if value and key.startswith(prefix) and key in hosts.catalog.values:
                passes = hosts.by_aggregates((NAME, key, value), functools.partial(is_open_to, key, value))
                yield Verdict(NAME, passes, f"kept for images with another {key} than {value}")


NAME = "AggregateImagePropertiesIsolation"
FILTER = AggregateImagePropertiesIsolation
