"""What the filters that limit a host's load have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from scheduler.decisions import Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Amounts, Snapshot


class CountLimit(Filter):
    option: ClassVar[str]
    things: ClassVar[str]
    per_aggregate: ClassVar[bool] = False

    @abstractmethod
    def counts(self, hosts: Snapshot) -> Amounts: ...

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        limit = self.conf.filter_scheduler[self.option]
        if self.per_aggregate:
            limit = hosts.setting(self.option, limit, int)
        room, grows = limit - self.counts(hosts), self.grows_with(request)
        yield Verdict(
            type(self).__name__,
            room > 0,
            f"with as many {self.things} as {self.option} allows",
            room=room if grows else None,
            when_empty=limit if grows else np.where(limit > 0, np.inf, 0),
        )

    def grows_with(self, request: Request) -> bool:
        return True


class RatioLimit(Filter):
    """The ledger holds every host to its inventory's ratio, with or without these filters."""

    resource_class: ClassVar[str]
    aggregate_key: ClassVar[str]

    def check(self, hosts: Snapshot, request: Request) -> Iterator[Verdict]:
        name = self.resource_class
        if (amount := request.resources.get(name)) and self.aggregate_key in hosts.catalog.values:
            ratio, total = hosts.setting(self.aggregate_key, np.inf), hosts.total(name)
            # A host without the class may get it from a sharing provider.
            with np.errstate(invalid="ignore"):
                free = np.where(total > 0, np.floor(total * ratio - hosts.taken(name)), np.inf)
            lacking = f"without {amount} free {name} at their aggregate's {self.aggregate_key}"
            yield Verdict(type(self).__name__, free >= amount, lacking, free, amount, np.floor(free / amount))
