"""With its negative multiplier, avoids hosts that are building servers."""

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Snapshot


class IoOpsWeigher(Weigher):
    option = "io_ops_weight_multiplier"
    floor = 0.0

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        return hosts.io_ops if hosts.io_ops.any() else None


NAME = "io_ops"
WEIGHER = IoOpsWeigher
