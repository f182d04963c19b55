"""What a package writes to have background work done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from rackwright_common.reconciler import tasks
from rackwright_common.runtime import Runtime


@dataclass(frozen=True)
class Done:
    """Nothing is left to do until the task is woken."""


@dataclass(frozen=True)
class Again:
    """Look again after this many seconds, or sooner if woken."""

    seconds: float = 0.0


@dataclass(frozen=True)
class Released:
    """Done, and `write_last` has seen to the task."""


Outcome = Done | Again | Released


@dataclass(frozen=True)
class Run:
    """One look at one subject, under a lease."""

    runtime: Runtime
    lease: tasks.Lease

    @property
    def subject(self) -> str:
        return self.lease.subject

    @contextmanager
    def write(self, *, before_action: float = 0.0) -> Iterator[sa.Connection]:
        """A transaction that commits only under the lease, and renews it.

        Ahead of an outside action, record the intent here and pass the longest that the action can take.
        """
        with self.runtime.db.write() as conn:
            tasks.fence(conn, self.lease, self.runtime.conf.reconciler.lease_time + before_action)
            yield conn

    @contextmanager
    def write_last(self) -> Iterator[sa.Connection]:
        """As `write`, and the run ends in the same commit. The handler must then return Released."""
        with self.runtime.db.write() as conn:
            tasks.fence_and_release(conn, self.lease)
            yield conn

    def renew(self, *, before_action: float) -> None:
        with self.write(before_action=before_action):
            pass


@dataclass(frozen=True)
class Reconciler:
    """`handler` must be safe to repeat. If it raises, it is tried again after a growing pause."""

    kind: str
    handler: Callable[[Run], Outcome]
    workers: int = 1
    at_start: bool = False  # Wake the task with no subject whenever a process starts.
