"""What a filter or a weigher plug-in implements. Both work on whole columns, never host by host."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.typing import NDArray
from oslo_config import cfg

from scheduler.decisions import Request
from scheduler.snapshot import Amounts, Mask, Snapshot


@dataclass(frozen=True)
class Verdict:
    """Which hosts pass one constraint. `lacking` describes the others, completing "3 hosts ..."."""

    constraint: str
    passes: Mask
    lacking: str
    free: Amounts | None = None  # For a shortage: what each host does have.


class Filter(ABC):
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf

    @abstractmethod
    def check(self, hosts: Snapshot, request: Request) -> Iterable[Verdict]: ...


class Weigher(ABC):
    """Values are scaled to between 0 and 1 over the hosts that fit, and then multiplied."""

    floor: ClassVar[float | None] = None  # The value that scales to 0. The lowest one, unless given.

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf

    @property
    def multiplier(self) -> float:
        return 1.0

    @abstractmethod
    def weigh(self, hosts: Snapshot, request: Request) -> NDArray[Any]:
        """One value for each row. Higher is better."""


class FreeResourceWeigher(Weigher):
    """Prefers the hosts with the most of one class free."""

    floor = 0.0
    resource_class: ClassVar[str]
    multiplier_option: ClassVar[str]

    @property
    def multiplier(self) -> float:
        return float(self.conf.filter_scheduler[self.multiplier_option])

    def weigh(self, hosts: Snapshot, request: Request) -> Amounts:
        return hosts.free(self.resource_class)
