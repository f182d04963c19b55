"""What the weighers of free memory, CPUs and disk have in common."""

from typing import ClassVar

import numpy as np
from oslo_config import cfg

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Snapshot


class HeadroomWeigher(Weigher):
    floor = 0.0
    resource_class: ClassVar[str]

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._by_percentage = conf.filter_scheduler.weigh_by_percentage

    def size(self, hosts: Snapshot) -> Amounts:
        return hosts.total(self.resource_class)

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts:
        size = self.size(hosts)
        free = size - hosts.taken(self.resource_class)
        return np.divide(free, size, out=np.zeros(len(size)), where=size > 0) if self._by_percentage else free
