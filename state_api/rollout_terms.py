"""How a job goes through its hosts, if not on all at once."""

import re
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from rackwright_common.http.models import Input

_DRAIN_DEADLINE = 3600
_Seconds = Annotated[int, Field(ge=0, le=30 * 86400)]


def _number_of_hosts(least: int) -> BeforeValidator:
    def check(value: object) -> str:
        if (
            not re.fullmatch(r"[0-9]{1,6}|[0-9]{1,2}%|100%", text := str(value))
            or int(text.rstrip("%")) < least
        ):
            raise ValueError(f"give a number of hosts from {least} up, or a share of them such as 10%")
        return text

    return BeforeValidator(check)


class Terms(Input):
    batch: Annotated[str, _number_of_hosts(1)] | None = None  # By default one if it drains, otherwise all.
    batch_wait: _Seconds = 0  # After a host has ended, until another takes its place.
    by_zone: bool = False
    canary: int = Field(default=0, ge=0, le=10**6)  # So many go first, and must all succeed.
    max_failures: Annotated[str, _number_of_hosts(0)] = "0"
    drain: bool = False
    drain_cold: bool = False
    drain_deadline: _Seconds = _DRAIN_DEADLINE
    reboot: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.drain_deadline != _DRAIN_DEADLINE and not self.drains:
            raise ValueError("drain_deadline does nothing without drain, drain_cold or reboot")
        return self

    @property
    def drains(self) -> bool:
        return self.drain or self.drain_cold or self.reboot

    def at_once(self, total: int) -> int:
        return max(1, _share(self.batch or ("1" if self.drains else "100%"), total))

    def budget(self, total: int) -> int:
        return _share(self.max_failures, total)


def _share(text: str, total: int) -> int:
    return int(text[:-1]) * total // 100 if text.endswith("%") else int(text)
