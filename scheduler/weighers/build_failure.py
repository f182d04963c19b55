"""Avoids hosts on which builds have failed, until one succeeds or build_failure_penalty_time has passed."""

from oslo_config import cfg

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.snapshot.columns import Amounts, Snapshot


class BuildFailureWeigher(Weigher):
    option = "build_failure_weight_multiplier"

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._seconds = conf.filter_scheduler.build_failure_penalty_time

    def multiplier(self, hosts: Snapshot) -> Amounts | float:
        return -super().multiplier(hosts)

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        return hosts.failed_builds(self._seconds)


NAME = "build_failure"
WEIGHER = BuildFailureWeigher
