"""Making decisions on this process's snapshot."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa

from rackwright_common.errors import RackwrightError
from rackwright_common.runtime import Runtime
from scheduler.deciding import earmarking
from scheduler.deciding.attempt import Attempt
from scheduler.deciding.filtering import Sieve
from scheduler.deciding.gangs import Placer
from scheduler.deciding.holds import Holds
from scheduler.decisions import Choice, Count, Decision, Explanation, Gang, Request
from scheduler.plugins.enabled import Enabled
from scheduler.snapshot.census import Census
from scheduler.snapshot.columns import Snapshot
from scheduler.snapshot.mirror import Mirror

LOG = logging.getLogger(__name__)


class Sitting:
    """Decisions in a row. Each is made as if those before it had been claimed."""

    def __init__(
        self, conn: sa.Connection, hosts: Snapshot, enabled: Enabled, random: np.random.Generator
    ) -> None:
        self._hosts, self._enabled, self._random = hosts, enabled, random
        self.conn, self.holds, self.catalog = conn, Holds(hosts), hosts.catalog

    def decide(self, gang: Gang, offers: int = 1) -> Decision:
        with self._placer(gang) as placer:
            return placer.place(offers)

    def propose(self, request: Request, offers: int) -> Decision:
        """With as many of its optional members as fit. A refusal comes with the hosts to keep for it."""
        decision = self.decide(Gang(requests=(request,)), 1 if request.optional else offers)
        if decision.placements:
            one, more = Gang(requests=(request.model_copy(update={"count": 1}),)), list[Choice]()
            while len(more) < request.optional and (placed := self.decide(one).placements):
                more += placed
            return (
                decision.model_copy(update={"placements": (*decision.placements, *more)})
                if more
                else decision
            )
        if not request.earmarks:
            return decision
        if (names := earmarking.choose(Sieve(self._hosts, request, self._enabled.filters))) is not None:
            return decision.model_copy(update={"earmarks": names})
        why = f"{decision.explanation.summary} It would not fit even if the hosts were empty."
        return decision.model_copy(
            update={"explanation": decision.explanation.saying(why), "is_hopeless": True}
        )

    def count(self, gang: Gang) -> Count:
        with self._placer(gang) as placer:
            return placer.count()

    @contextmanager
    def _placer(self, gang: Gang) -> Iterator[Placer]:
        """A plug-in that fails on one request must not hold up the rest."""
        before = len(self.holds)
        try:
            attempt = Attempt(self._hosts, gang, self._enabled.filters, self.holds)
            yield Placer(attempt, self._enabled.weighers, self._random)
        except Exception as error:
            self.holds.undo_to(before)
            if isinstance(error, RackwrightError | sa.exc.SQLAlchemyError):
                raise
            LOG.exception("A decision failed.")
            raise RackwrightError(
                f"A filter or weigher raised {type(error).__name__}. See the scheduler's log."
            ) from None


class Decider:
    def __init__(self, runtime: Runtime) -> None:
        self._enabled, self._mirror = runtime.part(Enabled), runtime.part(Mirror)
        self._offers = runtime.conf.scheduler.max_attempts
        self._random = np.random.default_rng()

    @contextmanager
    def dry_run(self) -> Iterator[Sitting]:
        """What it holds is taken back at the end."""
        with self._mirror.reading() as (conn, hosts), self._sitting(conn, hosts) as sitting:
            yield sitting

    @contextmanager
    def claiming(self) -> Iterator[Sitting]:
        """Under the ledger's lock, so no claim can be lost. The caller must write all that it holds."""
        with self._mirror.claiming() as (conn, hosts, afterwards):
            yield afterwards.enter_context(self._sitting(conn, hosts, keep=True))

    def propose(self, requests: Sequence[Request]) -> list[Decision]:
        """For a caller that claims in its own transaction. Each request's earmarks bind the later ones."""
        # A hint may name an earlier request, which must then not end up on another host than was assumed.
        offers = 1 if any(request.hints for request in requests) else self._offers
        decisions, earmarked = [], frozenset[str]()
        with self.dry_run() as sitting:
            for request in requests:
                fresh = not sitting.holds
                try:
                    behind = {"earmarked": request.earmarked | earmarked}
                    decision = sitting.propose(
                        request.model_copy(update=behind) if earmarked else request, offers
                    )
                    earmarked = earmarked.union(decision.earmarks)
                except RackwrightError as error:
                    decision = Decision(
                        placements=(), explanation=Explanation(summary=error.message, hosts=0, steps=())
                    )
                decisions.append(
                    decision if decision.placements or fresh else decision.model_copy(update={"final": False})
                )
        return decisions

    @contextmanager
    def _sitting(self, conn: sa.Connection, hosts: Snapshot, *, keep: bool = False) -> Iterator[Sitting]:
        hosts.census = Census(conn, hosts.row_of, len(hosts))
        sitting = Sitting(conn, hosts, self._enabled, self._random)
        try:
            yield sitting
            if keep:
                sitting.holds.keep()
        finally:
            sitting.holds.undo_to(0)
            del hosts.census
