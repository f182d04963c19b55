"""What a driver provides."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, TypeAdapter

from inventory_api.signals import Signals
from inventory_api.states import Power
from rackwright_common.errors import Invalid, RackwrightError
from rackwright_common.http import json_input
from rackwright_common.runtime import Runtime

Access = TypeVar("Access", bound=BaseModel)


class BmcError(RackwrightError):
    """Its message names the BMC and the cause."""

    status, code = 502, "bmc"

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

    def set_power(self, state: Power, *, soft: bool) -> None: ...

    def boot_device(self) -> tuple[str | None, bool]:
        """The device, and whether the choice persists."""

    def set_boot_device(self, device: str, *, persistent: bool, uefi: bool) -> None: ...

    def change_media(self, url: str | None) -> None:
        """Put this image in the virtual CD drive, or empty it."""

    def signals(self) -> Signals: ...

    def report(self) -> dict[str, Any]:
        """The machine's hardware, in the ramdisk's format."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Driver:
    inspect_interfaces: tuple[str, ...]  # The first is the default.
    interfaces: Mapping[str, str]  # What Ironic would call its other parts.
    properties: Mapping[str, str] = field(default_factory=dict)  # The keys of driver_info, described.
    boot_devices: tuple[str, ...] = ()
    check: Callable[[Mapping[str, Any]], object] | None = None  # Raises Invalid for unusable driver_info.
    bmc: Callable[[Runtime, Mapping[str, Any]], Bmc] | None = None
    alternatives: Mapping[str, str] = field(default_factory=dict)  # To some of `interfaces`.
    has_power: bool = True  # With no BMC, it only keeps the state that was asked for.

    def offered(self, kind: str) -> list[str]:
        """The default is first."""
        if kind == "inspect":
            return list(self.inspect_interfaces)
        return [each[kind] for each in (self.interfaces, self.alternatives) if kind in each]


def described(access: type[BaseModel]) -> dict[str, str]:
    return {
        name: f"{each.description} {'Required' if each.is_required() else 'Optional'}."
        for name, each in access.model_fields.items()
    }


@functools.cache
def _adapter(access: type[BaseModel]) -> TypeAdapter[Any]:
    return TypeAdapter(access)


def checked(access: type[Access], driver_info: Mapping[str, Any]) -> Access:
    try:
        valid: Access = json_input.validate(
            _adapter(access), {key: value for key, value in driver_info.items() if value is not None}
        )
    except Invalid as error:
        strangers = sorted(driver_info.keys() - access.model_fields.keys())
        unread = f" These keys are not read: {', '.join(strangers)[:200]}." if strangers else ""
        raise Invalid(f"driver_info.{error.message}{unread}") from None
    return valid
