"""What the scheduler is asked and what it answers. These cross RPC as JSON."""

from collections import Counter
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from rackwright_common.errors import Invalid

MAX_DEVICES = 64
MAX_DEVICE_VARIETY = 6  # The exact fit test looks at every subset of the different asks for one class.


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Traits(_Value):
    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()

    def admit(self, traits: frozenset[str]) -> bool:
        return self.required <= traits and self.forbidden.isdisjoint(traits)


class DeviceAsk(_Value):
    """`count` units of a class, from any of one host's devices that have the traits."""

    resource_class: str
    count: int
    traits: Traits = Traits()
    group: int | None = None  # The caller's own label, returned with each device.


class Request(_Value):
    """`count` equal members, each on one host. All are placed or none."""

    resources: dict[str, int] = {}
    devices: tuple[DeviceAsk, ...] = ()
    traits: Traits = Traits()
    zone: str | None = None
    host: str | None = None
    count: int = 1

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if sum(ask.count for ask in self.devices) > MAX_DEVICES:
            raise Invalid(f"One workload may ask for at most {MAX_DEVICES} devices.")
        variety = Counter(name for name, _ in {(ask.resource_class, ask.traits) for ask in self.devices})
        if max(variety.values(), default=0) > MAX_DEVICE_VARIETY:
            raise Invalid(
                f"One workload may ask for one class with at most {MAX_DEVICE_VARIETY} sets of traits."
            )
        return self


class DevicePick(_Value):
    provider_uuid: str
    group: int | None


class Choice(_Value):
    """A host, and exactly what to claim on it."""

    host_uuid: str
    host_name: str
    zone: str
    revision: int
    allocations: dict[str, dict[str, int]]
    devices: tuple[DevicePick, ...]
    scores: dict[str, float]


class Step(_Value):
    """What one constraint did. `lacking` completes "3 hosts ...", as in "outside zone east"."""

    constraint: str
    lacking: str
    removed: int
    left: int
    most_free: int | None = None  # Among the hosts that it removed.

    def __str__(self) -> str:
        best = "" if self.most_free is None else f" (the most on one is {self.most_free})"
        return f"{self.removed} {self.lacking}{best}"


class Explanation(_Value):
    summary: str
    hosts: int
    steps: tuple[Step, ...]

    def of(self, choice: Choice) -> str:
        """The summary, and why this host of those that fit."""
        parts = ", ".join(f"{name} {score:.2f}" for name, score in choice.scores.items())
        score = f" with score {sum(choice.scores.values()):.2f} ({parts})" if parts else ""
        return f"{self.summary} Chose {choice.host_name}{score}."


class Decision(_Value):
    """No placements means a refusal."""

    placements: tuple[Choice, ...]
    alternates: tuple[Choice, ...] = ()  # For a single member: the next best, in order.
    explanation: Explanation
    # False if earlier requests in the batch took room. Their claims may yet fail, so ask again.
    final: bool = True
