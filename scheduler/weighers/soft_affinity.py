"""Prefers hosts with more of a soft-affinity group's members."""

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Amounts, Snapshot


class SoftAffinityWeigher(Weigher):
    option = "soft_affinity_weight_multiplier"

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        return group.on_host if (group := hosts.census.group(request, Policy.SOFT_AFFINITY)) else None


NAME = "soft_affinity"
WEIGHER = SoftAffinityWeigher
