"""Keeps whole GPU hosts free: GPU work fills hosts that are partly used, and other work avoids free GPUs."""

import functools

import numpy as np
from oslo_config import cfg

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Snapshot


class GpuPackingWeigher(Weigher):
    option = "gpu_packing_weight_multiplier"

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._classes = conf.filter_scheduler.gpu_packing_classes

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        if not (classes := [name for name in self._classes if hosts.offers(name)]):
            return None
        asked = sum(request.resources.get(name, 0) for name in classes)
        asked += sum(ask.count for ask in request.devices if ask.resource_class in classes)
        free, total = (functools.reduce(np.add, map(column, classes)) for column in (hosts.free, hosts.total))
        left = np.maximum(free - asked, 0.0)
        # Half of the value is for what is left over, and half for not starting on a host that is whole.
        values: Amounts = 1 / (1 + left) + ((free < total) | (left == 0))
        return values if asked else values + (total == 0)


NAME = "gpu_packing"
WEIGHER = GpuPackingWeigher
