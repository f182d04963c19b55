"""Images. The built-in `lease` asks for resources and devices without a guest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Image:
    id: str
    name: str
    description: str


LEASE = Image(
    "6c656173-6500-4000-8000-000000000000",
    "lease",
    "Holds CPUs, memory and devices on a host for your own launcher. No guest is started.",
)
BUILT_IN = {LEASE.id: LEASE}
