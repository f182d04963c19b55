"""What the scheduler is asked and what it answers. These cross RPC as JSON, and servers store a request."""

from collections import Counter
from collections.abc import Set
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from rackwright_common.errors import Invalid
from scheduler.positions import Level

MAX_DEVICES = 64
MAX_DEVICE_VARIETY = 6  # The exact fit test looks at every subset of the different asks for one class.


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Labels(_Value):
    """A condition on a set of traits, or of aggregates."""

    required: frozenset[str] = frozenset()
    forbidden: frozenset[str] = frozenset()
    any_of: tuple[frozenset[str], ...] = ()  # At least one from each.

    def __bool__(self) -> bool:
        return bool(self.required or self.forbidden or self.any_of)

    @property
    def choices(self) -> list[frozenset[str]]:
        """All that is required, as sets from each of which one is needed."""
        return [*(frozenset([name]) for name in sorted(self.required)), *self.any_of]

    @property
    def names(self) -> frozenset[str]:
        return self.required.union(self.forbidden, *self.any_of)

    def are_met(self, held: Set[str]) -> bool:
        """Leaving aside what is forbidden."""
        return self.required <= held and not any(each.isdisjoint(held) for each in self.any_of)

    def admit(self, held: Set[str]) -> bool:
        return self.forbidden.isdisjoint(held) and self.are_met(held)


ANY = Labels.model_construct()


class DeviceAsk(_Value):
    """`count` units of a class, from any of one host's devices that have the traits."""

    resource_class: str
    count: int
    traits: Labels = ANY
    group: int | None = None  # The caller's own label, returned with each device.


class Nearness(_Value):
    """How close the devices of one class must be to each other, and to their NICs."""

    resource_class: str
    within: Level = Level.HOST
    nics_within: Level = Level.HOST


class Request(_Value):
    """`count` equal members, each on one host."""

    resources: dict[str, int] = {}
    devices: tuple[DeviceAsk, ...] = ()
    nearness: Nearness | None = None
    traits: Labels = ANY
    aggregates: Labels = ANY  # By uuid.
    zone: str | None = None
    host: str | None = None
    excluded_hosts: frozenset[str] = frozenset()
    earmarked: frozenset[str] = frozenset()  # Hosts that are kept for requests that have waited longer.
    earmarks: int = 0  # If it is refused, it wants this many times the hosts that it needs kept for it.
    is_server: bool = True  # Then its host must have an agent, which confirms the build.
    is_guest: bool = False
    count: int = 1
    optional: int = 0  # Further members, each placed only if it fits. Only proposals honour this.
    name: str | None = None  # Of this part of a gang.
    consumer_uuid: str | None = None  # If it is known beforehand, so that others' hints can name it.
    project_id: str | None = None
    group_uuid: str | None = None
    # Of its group: itself as it moves, or those on a dead host.
    ignored_members: frozenset[str] = frozenset()
    hints: dict[str, Any] = {}
    flavor_name: str | None = None
    extra_specs: dict[str, str] = {}
    image_id: str | None = None
    image_properties: dict[str, str] = {}

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not self.devices:
            return self
        units = sum(ask.count for ask in self.devices)
        if (
            units + sum(self.resources.get(name, 0) for name in {ask.resource_class for ask in self.devices})
            > MAX_DEVICES
        ):
            raise Invalid(f"One workload may ask for at most {MAX_DEVICES} devices.")
        variety = Counter(name for name, _ in {(ask.resource_class, ask.traits) for ask in self.devices})
        if max(variety.values()) > MAX_DEVICE_VARIETY:
            raise Invalid(
                f"One workload may ask for one class with at most {MAX_DEVICE_VARIETY} sets of traits."
            )
        return self


class Gang(_Value):
    """Requests whose members are all placed, or none. A key is "host", or one of aggregates' metadata."""

    requests: tuple[Request, ...]
    pack_by: str | None = None
    spread_by: str | None = None
    spread_limit: int | None = None  # The most members for one value of `spread_by`.

    @property
    def size(self) -> int:
        return sum(request.count for request in self.requests)


class DevicePick(_Value):
    provider_uuid: str
    group: int | None
    address: str | None = None
    paired_with: str | None = None  # For a NIC: the provider of the device that it serves.


class Choice(_Value):
    """A host, and exactly what to claim for it."""

    host_uuid: str
    host_name: str
    zone: str
    revisions: dict[str, int]  # Of the host's tree, and of those that share something with it.
    allocations: dict[str, dict[str, int]]
    devices: tuple[DevicePick, ...]
    scores: dict[str, float]


class Step(_Value):
    """What one constraint did. `lacking` completes "3 hosts ...", as in "outside zone east"."""

    constraint: str
    lacking: str
    removed: int
    left: int
    most_free: int | None = None  # Among the hosts that it removed, if those were the last.
    best: str | None = None  # Likewise, in words.

    def __str__(self) -> str:
        most = None if self.most_free is None else f"the most on one is {self.most_free}"
        notes = "; ".join(filter(None, (most, self.best)))
        return f"{self.removed} {self.lacking}{f' ({notes})' if notes else ''}"


class Lack(_Value):
    constraint: str
    lacking: str
    free: int | None = None
    needed: int | None = None


class Miss(_Value):
    """Of the hosts that do not fit, the one that fails the fewest constraints, and by the least."""

    host: str
    lacks: tuple[Lack, ...]

    def __str__(self) -> str:
        parts = (
            lack.lacking + ("" if lack.free is None else f" (it has {lack.free})") for lack in self.lacks
        )
        return f"The nearest miss is {self.host}: {'; '.join(parts)}."


class Explanation(_Value):
    summary: str  # It names no host, so a workload's owner may see it.
    hosts: int
    steps: tuple[Step, ...]
    nearest_miss: Miss | None = None

    def of(self, choice: Choice) -> str:
        """The summary, and why this host of those that fit."""
        parts = ", ".join(f"{name} {score:.2f}" for name, score in choice.scores.items() if score)
        score = f" with score {sum(choice.scores.values()):.2f} ({parts})" if parts else ""
        return f"{self.summary} Chose {choice.host_name}{score}."

    def saying(self, summary: str) -> "Explanation":
        return self.model_copy(update={"summary": summary})


class Decision(_Value):
    """No placements means a refusal."""

    placements: tuple[Choice, ...]  # In the order of the gang's members.
    alternates: tuple[Choice, ...] = ()  # For a single member: the next best, in order.
    explanation: Explanation
    # False if earlier requests in the batch took room. Their claims may yet fail, so ask again.
    final: bool = True
    earmarks: tuple[str, ...] = ()
    is_hopeless: bool = False  # No release would make room for it.


class Count(_Value):
    fits: int  # How many more times the whole request would be granted.
    exact: bool
    explanation: Explanation
