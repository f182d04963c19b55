"""Dividing hosts by a key of their aggregates' metadata, such as "rack", to pack into or spread over."""

import bisect
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rackwright_common.errors import Invalid, did_you_mean
from scheduler.interfaces import Verdict
from scheduler.snapshot.catalog import ZONE_KEY, values_of
from scheduler.snapshot.columns import Amounts, Snapshot
from scheduler.snapshot.trees import Layout

HOST = "host"


class Domains:
    """`of` gives each row's domain, from 1. It is 0 for a host without the key."""

    def __init__(self, hosts: Snapshot, key: str, field: str) -> None:
        self.key, self._hosts = key, hosts
        self._names = hosts.catalog.values.get(key, [])
        self.of: NDArray[np.intp]
        if key == HOST:
            self.of, self.count = np.arange(1, len(hosts) + 1), len(hosts) + 1
            return
        if key == ZONE_KEY:
            self._names = sorted({*self._names, hosts.default_zone})
        elif not self._names:
            known = [HOST, ZONE_KEY, *hosts.catalog.values]
            raise Invalid(f"{field}: no aggregate has the key {key}.{did_you_mean(key, known)}")
        self.of, self.count = (
            hosts.layouts.column(("domain", key), self._number, np.intp),
            len(self._names) + 1,
        )

    def verdicts(self) -> Iterator[Verdict]:
        if self.key not in (HOST, ZONE_KEY):
            yield Verdict(self.key, self.of > 0, f"in no aggregate with the key {self.key}")

    def sums(self, amounts: Amounts) -> Amounts:
        return np.bincount(self.of, amounts, self.count).astype(np.float64, copy=False)

    def _number(self, layout: Layout) -> int:
        """A host with several values belongs to the first, in alphabetical order."""
        hosts = self._hosts
        values = (
            hosts.zones_of(layout)
            if self.key == ZONE_KEY
            else values_of(hosts.aggregates_of(layout), self.key)
        )
        return bisect.bisect_left(self._names, min(values)) + 1 if values else 0
