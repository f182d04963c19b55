"""The ways to meet a query in one scene, found one at a time.

Equal picks choose their providers in order, and a state that was reached before is not entered again. So
eight equal groups on eight equal devices are one way, not 40,320.
"""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from scheduler.candidates.query import Query
from scheduler.candidates.scene import Option, Pick, Scene

Way = tuple[tuple[str, Option], ...]  # Each pick's suffix, and what it chose.


class TooMuchWork(Exception):
    pass


class Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooMuchWork


class Search:
    def __init__(self, scene: Scene, room: Sequence[int], budget: Budget, *, every_mapping: bool) -> None:
        """With `every_mapping`, ways that differ only in which group got which provider all count."""
        self._scene, self._query, self._budget, self._distinct = scene, scene.query, budget, not every_mapping
        self._room = list(room)
        self._chosen: list[Option] = []
        self._isolated: set[int] = set()
        self._entered: set[Hashable] = set()
        self._cost = 1 + len(room) // 16
        open_to = {id(pick.options): tuple(filter(self._has_room, pick.options)) for pick in scene.picks}
        self._picks = _in_order(
            [Pick(pick.suffix, open_to[id(pick.options)]) for pick in scene.picks], scene.query
        )

    def ways(self) -> Iterator[Way]:
        if not self._may_succeed():
            return
        self._plan()
        for _ in self._descend(0, 0):
            self._budget.spend(len(self._picks))
            yield tuple(zip([pick.suffix for pick in self._picks], self._chosen, strict=True))

    def _has_room(self, option: Option) -> bool:
        return all(self._room[slot] >= amount for slot, amount in option.takes)

    def _may_succeed(self) -> bool:
        """Counting settles most searches that would fail only after trying everything."""
        if not all(pick.options for pick in self._picks):
            return False
        options = {option for pick in self._picks for option in pick.options}
        supply: Counter[str] = Counter()
        for slot in {slot for option in options for slot, _ in option.takes}:
            supply[self._scene.slots[slot].resource_class] += self._room[slot]
        apart = [pick for pick in self._picks if pick.suffix and self._query.isolate]
        providers = {option.provider for pick in apart for option in pick.options}
        return supply >= self._query.totals and len(providers) >= len(apart)

    def _plan(self) -> None:
        picks, depth_of = self._picks, {pick.suffix: depth for depth, pick in enumerate(self._picks)}
        self._subtrees = [sorted(depth_of[suffix] for suffix in each) for each in self._query.same_subtrees]
        unsuffixed = self._query.groups.get("")
        self._helpers = (
            list(range(len(unsuffixed.resources))) if unsuffixed and unsuffixed.traits.choices else []
        )
        # At each depth, the earlier choices that a condition has yet to be checked on.
        pending = [*self._subtrees, self._helpers]
        self._open = [
            [[d for d in each if d < depth] for each in pending if each and each[0] < depth <= each[-1]]
            for depth in range(len(picks) + 1)
        ]
        self._repeats = [0] * len(picks)  # How many of the next picks are the same as this one.
        for depth in reversed(range(len(picks) - 1)):
            if self._distinct and _likeness(picks[depth], self._query) == _likeness(
                picks[depth + 1], self._query
            ):
                self._repeats[depth] = self._repeats[depth + 1] + 1

    def _descend(self, depth: int, start: int) -> Iterator[None]:
        if self._distinct and not self._is_new(depth, start):
            return
        if depth == len(self._picks):
            yield
            return
        pick, repeats = self._picks[depth], self._repeats[depth]
        apart = bool(pick.suffix) and self._query.isolate
        for number in range(start, self._last_start(pick, repeats, apart)):
            option = pick.options[number]
            self._budget.spend(self._cost)
            if (apart and option.provider in self._isolated) or not self._has_room(option):
                continue
            self._apply(option, apart, 1)
            if self._holds(depth):
                yield from self._descend(depth + 1, number + apart if repeats else 0)
            self._apply(option, apart, -1)

    def _last_start(self, pick: Pick, repeats: int, apart: bool) -> int:
        """Past this option, too few are left for the pick and its repeats."""
        end, copies = len(pick.options), 0
        while end and copies <= repeats:
            end -= 1
            most = min(
                (self._room[slot] // amount for slot, amount in pick.options[end].takes), default=repeats + 1
            )
            copies += min(most, 1) if apart else most
        return end + 1 if copies > repeats else 0

    def _apply(self, option: Option, apart: bool, sign: int) -> None:
        for slot, amount in option.takes:
            self._room[slot] -= sign * amount
        if apart:
            self._isolated ^= {option.provider}
        if sign > 0:
            self._chosen.append(option)
        else:
            self._chosen.pop()

    def _is_new(self, depth: int, start: int) -> bool:
        state: Hashable = tuple(self._room)
        if depth < len(self._picks):
            waiting = [frozenset(self._chosen[d].provider for d in each) for each in self._open[depth]]
            state = depth, start, state, frozenset(self._isolated), *waiting
        if state in self._entered:
            return False
        self._entered.add(state)
        return True

    def _holds(self, depth: int) -> bool:
        """The conditions that the choice at this depth completes."""
        scene, chosen = self._scene, self._chosen
        for each in self._subtrees:
            if each[-1] == depth:
                providers = {chosen[d].provider for d in each}
                if not providers.intersection(*(scene.lineages[provider] for provider in providers)):
                    return False
        if self._helpers and depth == self._helpers[-1]:
            traits = frozenset().union(*(scene.traits[option.provider] for option in chosen))
            if not self._query.groups[""].traits.are_met(traits):
                return False
        if self._query.nested:
            return True
        places = {scene.places[option.provider] for option in chosen}
        return len(places) == len({row for row, _ in places})


def _likeness(pick: Pick, query: Query) -> Hashable:
    return pick.suffix != "", pick.options, tuple(pick.suffix in each for each in query.same_subtrees)


def _in_order(picks: Sequence[Pick], query: Query) -> list[Pick]:
    """Picks that a condition ties together come together, and so do equal ones. The narrowest go first."""
    tied = dict.fromkeys(itertools.chain.from_iterable(map(sorted, query.same_subtrees)))
    place = {suffix: number for number, suffix in enumerate(tied)}
    kinds: dict[Hashable, int] = {}

    def key(pick: Pick) -> tuple[int, ...]:
        if not pick.suffix:
            return (0,)
        if pick.suffix in place:
            return 1, place[pick.suffix]
        return 2, len(pick.options), kinds.setdefault(pick.options, len(kinds))

    return sorted(picks, key=key)
