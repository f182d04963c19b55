"""Prefers hosts whose free devices are closest to each other, and then to their NICs."""

import numpy as np

from scheduler.closeness import reach
from scheduler.deciding.fit import Fit
from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.positions import Level
from scheduler.snapshot.columns import Amounts, Snapshot


class ClosenessWeigher(Weigher):
    option = "closeness_weight_multiplier"

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        if not request.devices and not any(map(hosts.vacancies.knows, request.resources)):
            return None
        distances = []
        for each in reach.of(Fit(hosts, request), request.nearness):
            if each.terms.size > 1:
                distances.append(each.levels() * Level.HOST)
            if each.terms.nics:
                distances.append(each.nic_levels())
        return -np.sum(distances, axis=0) if distances else None


NAME = "closeness"
WEIGHER = ClosenessWeigher
