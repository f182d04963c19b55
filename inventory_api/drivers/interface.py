"""What a driver provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from oslo_config import cfg

from inventory_api.identity import Signals
from inventory_api.states import Power
from rackwright_common.errors import RackwrightError


class BmcError(RackwrightError):
    """Its message names the BMC and the cause."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass


@dataclass(frozen=True)
class PowerReading:
    state: Power
    settled: bool = True  # False while the machine is still on its way there.


class Bmc(Protocol):
    """One short conversation with a BMC. All its calls together end within `time_limit` seconds."""

    address: str
    time_limit: float

    def power(self) -> PowerReading: ...
    def set_power(self, state: Power) -> None: ...
    def boot_from_network_once(self) -> None: ...
    def signals(self) -> Signals: ...


@dataclass(frozen=True)
class Driver:
    inspect_interfaces: tuple[str, ...]  # The first is the default.
    check: Callable[[Mapping[str, Any]], object] | None = None  # Raises Invalid for unusable driver_info.
    bmc: Callable[[cfg.ConfigOpts, Mapping[str, Any]], Bmc] | None = None
    pretends_power: bool = False
