"""Narrowing all hosts to those that fit one request."""

import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rackwright_common.errors import Invalid
from scheduler import convergence
from scheduler.closeness import reach
from scheduler.deciding import room
from scheduler.deciding.fit import Fit
from scheduler.decisions import Labels, Request
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot.columns import Amounts, Mask, Snapshot
from scheduler.vocabulary import RUNS_GUESTS

MAX_SECONDS = 5.0
EARMARKED = "earmarked"


class Narrowing(NamedTuple):
    fitting: Mask
    verdicts: list[tuple[Verdict, Mask]]  # In the order in which they were applied.

    @property
    def limits(self) -> list[Amounts]:
        return [verdict.room for verdict, _ in self.verdicts if verdict.room is not None]


class Sieve:
    """It is used again for each member of the request, as those before it take room."""

    def __init__(
        self, hosts: Snapshot, request: Request, filters: Sequence[Filter], patience: float = MAX_SECONDS
    ) -> None:
        """`patience` is the time for all the filters that go host by host."""
        self._patience = patience
        self.hosts, self.request, self._filters = hosts, request, filters
        self.fit = Fit(hosts, request)
        self.reaches = reach.of(self.fit, request.nearness)
        self._wishes = list(_wishes(hosts, request))
        self._gate = list(_gate(hosts))
        self._earmarked = list(_earmarked(hosts, request))
        # For each verdict that is given host by host: which rows were asked, and which passed.
        self._answers: dict[tuple[str, str], tuple[Mask, Mask]] = {}

    def narrow(self, more: Iterable[Verdict] = ()) -> Narrowing:
        """From where the caller wants to be down to what is scarce, so the last step is the obstacle."""
        plugged = (verdict for plugin in self._filters for verdict in plugin.check(self.hosts, self.request))
        near = (verdict for each in self.reaches for verdict in each.verdicts())
        fitting, applied, slow = self.hosts.present.copy(), [], []
        for verdict in (
            *self._wishes,
            *more,
            *plugged,
            *self._gate,
            *self.fit.verdicts(),
            *near,
            *self._earmarked,
        ):
            if callable(verdict.passes):
                slow.append((verdict, verdict.passes))
            else:
                fitting &= verdict.passes
                applied.append((verdict, verdict.passes))
        for verdict, ask in slow:
            passes = self._ask(verdict, ask, fitting)
            fitting &= passes
            applied.append((verdict, passes))
        return Narrowing(fitting, applied)

    def room(self, narrowing: Narrowing, loans: room.Loans = "to each") -> Amounts:
        """How many members each host can take."""
        most = functools.reduce(np.minimum, narrowing.limits, np.where(narrowing.fitting, np.inf, 0.0))
        return room.on_each(self.fit, np.maximum(most, 0.0), loans)

    def forget(self, row: int) -> None:
        """The host has changed."""
        for asked, passed in self._answers.values():
            asked[row], passed[row] = False, True

    def _ask(self, verdict: Verdict, ask: Callable[[int], bool], among: Mask) -> Mask:
        if (key := (verdict.constraint, verdict.lacking)) not in self._answers:
            self._answers[key] = np.zeros(len(among), np.bool_), np.ones(len(among), np.bool_)
        asked, passed = self._answers[key]
        until = time.monotonic() + self._patience
        for row in np.flatnonzero(among & ~asked).tolist():
            passed[row], asked[row] = bool(ask(row)), True
            if time.monotonic() > until:
                raise Invalid(
                    f"This request is too complex: {verdict.constraint} goes host by host, and has had its "
                    "time. Narrow the hosts by zone, aggregate or trait.",
                    code="too_complex",
                )
        self._patience = until - time.monotonic()
        return passed.copy()


def _wishes(hosts: Snapshot, request: Request) -> Iterator[Verdict]:
    if request.is_server:
        yield Verdict("agent", hosts.has_agent, "without an agent")
    if request.is_guest:
        yield Verdict(
            "guests", hosts.has_trait(RUNS_GUESTS), "whose agent has no --libvirt, or cannot reach it"
        )
    if request.host is not None:
        yield Verdict("host", hosts.named([request.host]), f"not named {request.host}")
    if request.excluded_hosts:
        lacking = "that it is leaving or has failed on" if request.is_server else "excluded by name"
        yield Verdict("excluded_hosts", ~hosts.named(request.excluded_hosts), lacking)
    if request.zone is not None:
        yield Verdict("zone", hosts.in_zone(request.zone), f"outside zone {request.zone}")
    for choice in request.aggregates.choices:
        yield _membership(hosts, Labels(any_of=(choice,)), "outside")
    if request.aggregates.forbidden:
        yield _membership(hosts, Labels(forbidden=request.aggregates.forbidden), "in")


def _gate(hosts: Snapshot) -> Iterator[Verdict]:
    """It is no filter, so that a site's own list of filters cannot leave it out."""
    if convergence.KEY in hosts.catalog.values:
        gated = hosts.by_aggregates(
            convergence.KEY, lambda among: any(convergence.is_required(each.metadata) for each in among)
        )
        lacking = f"whose last highstate has not succeeded, as an aggregate's {convergence.KEY} demands"
        yield Verdict(convergence.KEY, ~gated | hosts.converged, lacking)


def _earmarked(hosts: Snapshot, request: Request) -> Iterator[Verdict]:
    if request.earmarked:
        yield Verdict(
            EARMARKED, ~hosts.named(request.earmarked), "kept for requests that are ahead in the queue"
        )


def _membership(hosts: Snapshot, wanted: Labels, preposition: str) -> Verdict:
    known = hosts.catalog.aggregates
    names = " or ".join(sorted(known[uuid].name if uuid in known else uuid for uuid in wanted.names))
    passes = hosts.layouts.column(("member", wanted), lambda layout: wanted.admit(layout.aggregates[0]))
    return Verdict("aggregates", passes, f"{preposition} the aggregate {names}")
