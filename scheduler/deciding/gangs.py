"""Placing all of a gang's members, or none. A single workload is a gang of one."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from rackwright_common.errors import Conflict
from scheduler.deciding import backtracking, misspellings, room
from scheduler.deciding.attempt import Attempt, OutOfSteps
from scheduler.deciding.domains import HOST, Domains
from scheduler.deciding.explaining import explain
from scheduler.deciding.filtering import Narrowing
from scheduler.deciding.holds import Hold
from scheduler.deciding.weighing import Ranking
from scheduler.decisions import Choice, Count, Decision, Explanation
from scheduler.interfaces import Weigher
from scheduler.ledger.groups import Policy
from scheduler.snapshot.columns import Amounts

_TOO_COMPLEX = (
    "This gang is too complex: the search ended before it found room for all members or showed that there is "
    "none. Try again when more is free, or use fewer kinds of member."
)


class Placer:
    def __init__(
        self, attempt: Attempt, weighers: Mapping[str, Weigher], random: np.random.Generator
    ) -> None:
        self._attempt, self._weighers, self._random = attempt, weighers, random
        self._requests, self._size = attempt.gang.requests, attempt.gang.size
        self._choices: list[Choice] = []
        self._stuck: Explanation | None = None

    def place(self, offers: int) -> Decision:
        """The placements stay held. A single member is offered up to `offers` hosts."""
        attempt = self._attempt
        for request in self._requests:
            if not request.is_server:
                misspellings.refuse_idle_exclusions(attempt.hosts, request)
        narrowings = [attempt.narrow(part) for part in range(len(self._requests))]
        for part, narrowing in enumerate(narrowings):
            if not narrowing.fitting.any():
                why, request = self._about(part, narrowing), self._requests[part]
                notes = () if request.is_server else misspellings.notes(attempt.hosts, request)
                return Decision(placements=(), explanation=why.saying(" ".join([why.summary, *notes])))
        explanation = self._about(0, narrowings[0])
        if self._size == 1:
            return self._place_one(narrowings[0], explanation, offers)
        needs_rooms = attempt.pack or len(narrowings) > 1
        rooms = [attempt.room(*each) for each in enumerate(narrowings)] if needs_rooms else []
        # The parts with the least room go first, while there is still some.
        parts = sorted(range(len(rooms)), key=lambda part: rooms[part].sum()) or [0]
        order = [part for part in parts for _ in range(self._requests[part].count)]
        try:
            for domain in self._domains(attempt.pack, rooms, order) if attempt.pack else [None]:
                attempt.within = domain
                if self._fill(order):
                    ranked = sorted(zip(order, self._choices, strict=True), key=lambda pair: pair[0])
                    return Decision(placements=tuple(choice for _, choice in ranked), explanation=explanation)
        except OutOfSteps:
            stuck = self._stuck or explanation
            details = {"explanation": stuck.saying(f"{_TOO_COMPLEX} {stuck.summary}").model_dump()}
            raise Conflict(_TOO_COMPLEX, code="too_complex", details=details) from None
        refusal = self._no_domain(attempt.pack, rooms, narrowings) if attempt.pack else self._stuck
        return Decision(placements=(), explanation=refusal or explanation)

    def count(self) -> Count:
        """How many more such gangs, of like members, would be placed."""
        attempt, gang = self._attempt, self._attempt.gang
        misspellings.refuse_idle_exclusions(attempt.hosts, gang.requests[0])
        narrowing = attempt.sieves[0].narrow(
            each for domains in (attempt.pack, attempt.spread) if domains for each in domains.verdicts()
        )
        each = attempt.sieves[0].room(narrowing, "once")
        counts = self._gangs_in(attempt.pack, each, self._size)
        one_host = (
            attempt.hosts.census.group(gang.requests[0], Policy.AFFINITY)
            and attempt.pack
            and attempt.pack.key == HOST
        )
        estimated = any(callable(verdict.passes) for verdict, _ in narrowing.verdicts) or gang.spread_limit
        return Count(
            fits=int(counts.max(initial=0) if one_host else counts.sum()),
            exact=not (estimated or self._borrows() or any(r.is_required for r in attempt.sieves[0].reaches)),
            explanation=explain(attempt.hosts, narrowing),
        )

    def _borrows(self) -> bool:
        return any(map(self._attempt.hosts.sharing.lends, self._attempt.sieves[0].fit.needs))

    def _place_one(self, narrowing: Narrowing, explanation: Explanation, offers: int) -> Decision:
        attempt = self._attempt
        ranking = Ranking(attempt.hosts, self._requests[0], narrowing.fitting, self._weighers)
        rows = itertools.islice(ranking.best_first(self._random), offers)
        holds = [next(attempt.ways(0, row)) for row in rows]
        best, *others = (hold.as_choice(attempt.hosts, ranking.scores(hold.row)) for hold in holds)
        attempt.put(holds[0])
        return Decision(placements=(best,), alternates=tuple(others), explanation=explanation)

    def _fill(self, order: Sequence[int]) -> bool:
        if self._put_each(order, None):
            return True
        # Like members take nothing from each other, unless they draw on what their hosts share.
        may_help = len(self._requests) > 1 or self._borrows()
        holds = backtracking.search(self._attempt, order) if may_help else None
        return holds is not None and self._put_each(order, holds)

    def _put_each(self, order: Sequence[int], holds: Sequence[Hold] | None) -> bool:
        """As given, or else each on its best host."""
        attempt, self._choices = self._attempt, []
        for number, part in enumerate(order):
            narrowing = attempt.narrow(part)
            if not narrowing.fitting.any():
                if self._stuck is None:
                    why = self._about(part, narrowing)
                    self._stuck = why.saying(
                        f"Only {number} of {self._size} fit. For the next one: {why.summary}"
                    )
                attempt.clear()
                return False
            ranking = Ranking(attempt.hosts, self._requests[part], narrowing.fitting, self._weighers)
            hold = holds[number] if holds else next(attempt.ways(part, self._best(ranking)))
            attempt.put(hold)
            self._choices.append(hold.as_choice(attempt.hosts, ranking.scores(hold.row)))
        return True

    def _best(self, ranking: Ranking) -> int:
        """If the gang is spread, among the hosts where it has the fewest members so far."""
        if not (spread := self._attempt.spread):
            return next(ranking.best_first(self._random))
        crowd = self._attempt.crowd[spread.of]
        return next(ranking.best_first(self._random, crowd == crowd[ranking.rows].min()))

    def _domains(self, pack: Domains, rooms: Sequence[Amounts], order: Sequence[int]) -> Iterator[int]:
        """Those that may hold the gang. The tightest comes first, which keeps large ones for large gangs."""
        hosts, usable = self._attempt.hosts, np.any(rooms, axis=0)
        viable = np.all(
            [self._gangs_in(pack, each, r.count) > 0 for each, r in zip(rooms, self._requests, strict=True)],
            axis=0,
        )
        for name, total in backtracking.demand(self._attempt, order).items():
            viable &= pack.sums(hosts.free(name) * usable) >= total
        if pack.key != HOST:
            found = self._random.permutation(np.flatnonzero(viable))
            yield from found[pack.sums(np.sum(rooms, axis=0))[found].argsort(kind="stable")].tolist()
        elif viable.any():
            ranking = Ranking(hosts, self._requests[0], viable[pack.of], self._weighers)
            yield from (int(pack.of[row]) for row in ranking.best_first(self._random))

    def _gangs_in(self, pack: Domains | None, each: Amounts, size: int) -> Amounts:
        """For each domain, or for the whole fleet: how often `size` members fit."""
        spread, limit = self._attempt.spread, self._attempt.gang.spread_limit
        gangs = (pack.sums(each) if pack else np.array([each.sum()])) // size
        if spread and limit:
            supplies: dict[int, dict[int, float]] = {}
            for row in np.flatnonzero(each).tolist():
                inside = supplies.setdefault(int(pack.of[row]) if pack else 0, {})
                inside[spread.of[row]] = inside.get(spread.of[row], 0.0) + each[row]
            for domain, inside in supplies.items():
                gangs[domain] = room.most_rounds([(total, limit) for total in inside.values()], size)
        return gangs

    def _no_domain(
        self, pack: Domains, rooms: Sequence[Amounts], narrowings: Sequence[Narrowing]
    ) -> Explanation:
        """It is about the part that comes least near to fitting in one."""
        most = [int(pack.sums(each).max()) for each in rooms]
        part = min(range(len(rooms)), key=lambda part: most[part] / self._requests[part].count)
        sentence = f"No one {pack.key} has room for all {self._size} members"
        if most[part] < (wanted := self._requests[part].count):
            which = f" of the {wanted} {self._name(part)}" if len(rooms) > 1 else ""
            sentence += f": the most in one is {most[part]}{which}"
        elif self._attempt.gang.spread_limit:
            sentence += " within spread_limit"
        why = self._stuck or self._about(part, narrowings[part])
        return why.saying(f"{sentence}. {why.summary}")

    def _name(self, part: int) -> str:
        return self._requests[part].name or f"members.{part}"

    def _about(self, part: int, narrowing: Narrowing) -> Explanation:
        explanation = explain(self._attempt.hosts, narrowing)
        if len(self._requests) == 1:
            return explanation
        return explanation.saying(f"{self._name(part)}: {explanation.summary}")
