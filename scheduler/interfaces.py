"""What a filter or a weigher plug-in implements. Both work on whole columns."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

from oslo_config import cfg

from rackwright_common.errors import SetupError
from scheduler.decisions import Request
from scheduler.snapshot.columns import Amounts, Mask, Snapshot


class Verdict(NamedTuple):
    """Which hosts pass one constraint. `lacking` describes the others, completing "3 hosts ..."."""

    constraint: str
    # A function of the row is slow, so it is asked last, and only about hosts that pass all the rest.
    passes: Mask | Callable[[int], bool]
    lacking: str
    free: Amounts | None = None  # For a shortage: what each host does have,
    needed: int | None = None  # and what it would need.
    room: Amounts | None = None  # For a limit: how many more members each host may take.
    best: Callable[[Mask], str] | None = None  # Says how near the best of some hosts came.
    # If it rests on the workloads that hosts have now: how many members an empty host may take.
    when_empty: Amounts | float | None = None


class Filter(ABC):
    hints: ClassVar[tuple[str, ...]] = ()  # The scheduler hints that it reads.

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf

    def validate(self, request: Request) -> None:  # noqa: B027
        """Raise `Invalid` for a hint or property that makes no sense. This runs as a request arrives."""

    @abstractmethod
    def check(self, hosts: Snapshot, request: Request) -> Iterable[Verdict]: ...


class Weigher(ABC):
    """Values are scaled to between 0 and 1 over the hosts that fit, and then multiplied."""

    floor: ClassVar[float | None] = None  # The value that scales to 0. The lowest one, unless given.
    # Its multiplier's name under [filter_scheduler] and in aggregates' metadata. Without one, that is 1.
    option: ClassVar[str | None] = None

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf
        self._multiplier = float(conf.filter_scheduler.get(self.option or "", 1.0))
        if math.isnan(self._multiplier):
            raise SetupError(f"[filter_scheduler] {self.option} must be a number.")

    def multiplier(self, hosts: Snapshot) -> Amounts | float:
        return hosts.setting(self.option, self._multiplier) if self.option else self._multiplier

    @abstractmethod
    def weigh(self, hosts: Snapshot, request: Request) -> Amounts | None:
        """One value for each row, where higher is better; or None to give every host 0."""
