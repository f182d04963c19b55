"""What a package hands over to be run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rackwright_common.http.api import Api
from rackwright_common.metrics import Gauges
from rackwright_common.reconciler.handlers import Reconciler
from rackwright_common.runtime import Runtime


@dataclass(frozen=True)
class Service:
    name: str  # As in `rackwright service NAME`.
    api: Api
    reconcilers: Sequence[Reconciler] = ()
    start: Callable[[Runtime], object] | None = None  # Runs before the first request; may refuse the config.
    gauges: Gauges | None = None
