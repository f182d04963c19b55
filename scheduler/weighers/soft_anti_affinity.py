"""Prefers hosts with fewer of a soft-anti-affinity group's members."""

from scheduler.decisions import Request
from scheduler.interfaces import Weigher
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Amounts, Snapshot


class SoftAntiAffinityWeigher(Weigher):
    option = "soft_anti_affinity_weight_multiplier"

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        return -group.on_host if (group := hosts.census.group(request, Policy.SOFT_ANTI_AFFINITY)) else None


NAME = "soft_anti_affinity"
WEIGHER = SoftAntiAffinityWeigher
