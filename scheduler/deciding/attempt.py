"""One gang while it is being placed: where its members are so far, and which hosts can take the next."""

from collections.abc import Iterator, Sequence

import numpy as np

from scheduler.deciding import seating
from scheduler.deciding.domains import HOST, Domains
from scheduler.deciding.filtering import MAX_SECONDS, Narrowing, Sieve
from scheduler.deciding.holds import Hold, Holds
from scheduler.decisions import Gang
from scheduler.interfaces import Filter, Verdict
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Amounts, Snapshot

MAX_STEPS = 10_000  # Passes over 10,000 hosts, beyond those that placing each member once takes.


class OutOfSteps(Exception):
    pass


class Attempt:
    """A part is one of the gang's requests, by its number."""

    def __init__(self, hosts: Snapshot, gang: Gang, filters: Sequence[Filter], holds: Holds) -> None:
        self.hosts, self.gang, self._holds = hosts, gang, holds
        self.sieves = [
            Sieve(hosts, request, filters, MAX_SECONDS / len(gang.requests)) for request in gang.requests
        ]
        self.pack = Domains(hosts, gang.pack_by, "pack_by") if gang.pack_by else None
        self.spread = Domains(hosts, gang.spread_by, "spread_by") if gang.spread_by else None
        self._keys = [verdict for each in (self.pack, self.spread) if each for verdict in each.verdicts()]
        if self._founds_affinity_group():
            self.pack = Domains(hosts, HOST, "pack_by")
        self.within: int | None = None  # The domain of `pack` that is being tried.
        self.crowd = np.zeros(self.spread.count if self.spread else 0)  # Members in each domain of `spread`.
        self.placed: list[Hold] = []
        self._steps = MAX_STEPS / max(1.0, len(hosts) / 10_000) + 5 * gang.size

    def narrow(self, part: int) -> Narrowing:
        self.spend(1)
        return self.sieves[part].narrow(self._verdicts())

    def spend(self, steps: float) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise OutOfSteps

    def room(self, part: int, narrowing: Narrowing) -> Amounts:
        self.spend(1)
        return self.sieves[part].room(narrowing)

    def ways(self, part: int, row: int) -> Iterator[Hold]:
        """For a member on a host that it fits, best first."""
        sieve, gang = self.sieves[part], [each.fit for each in self.sieves]
        return (
            Hold(sieve.request, row, takes) for takes in seating.seatings(sieve.fit, sieve.reaches, row, gang)
        )

    def put(self, hold: Hold) -> None:
        self._holds.push(hold)
        self.placed.append(hold)
        self._note(hold.row, 1)

    def take_back(self) -> None:
        self.placed.pop()
        self._note(self._holds.pop().row, -1)

    def clear(self) -> None:
        while self.placed:
            self.take_back()

    def _note(self, row: int, change: int) -> None:
        if self.spread:
            self.crowd[self.spread.of[row]] += change
        for sieve in self.sieves:
            sieve.forget(row)

    def _verdicts(self) -> Iterator[Verdict]:
        yield from self._keys
        if self.pack and self.within is not None:
            yield Verdict(
                "pack_by", self.pack.of == self.within, f"outside the {self.pack.key} that was tried"
            )
        if self.spread and (limit := self.gang.spread_limit):
            room = limit - self.crowd[self.spread.of]
            yield Verdict(
                "spread_limit", room > 0, f"whose {self.spread.key} has {limit} of the gang", room=room
            )

    def _founds_affinity_group(self) -> bool:
        """Then the first member decides for all, so it needs a host with room for all."""
        if len({request.group_uuid for request in self.gang.requests}) > 1:
            return False
        group = self.hosts.census.group(self.gang.requests[0], Policy.AFFINITY)
        return group is not None and not group.on_host.any()
