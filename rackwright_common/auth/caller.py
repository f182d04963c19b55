"""Who sent a request."""

from dataclasses import dataclass

SYSTEM = "system"  # The scope that is no project's.
ROLES = ("admin", "manager", "member", "reader", "service")
_LADDER = ROLES[:4]


def with_implied(roles: set[str]) -> frozenset[str]:
    """An admin is also a manager, a manager a member, and a member a reader."""
    top = min((_LADDER.index(role) for role in roles if role in _LADDER), default=len(_LADDER))
    return frozenset(roles).union(_LADDER[top:])


@dataclass(frozen=True)
class Caller:
    """A user in one scope, or a host's agent, or nobody on an open route."""

    name: str | None = None
    user_id: str | None = None
    project_id: str | None = None
    system: bool = False
    roles: frozenset[str] = frozenset()
    host_uuid: str | None = None
    service_roles: frozenset[str] = frozenset()  # Of a service that calls on this user's behalf.

    def __str__(self) -> str:
        if self.host_uuid:
            return f"Host {self.name}"
        scope = "system scope" if self.system else "this project"
        return f"User {self.name}, with roles [{', '.join(sorted(self.roles))}] in {scope},"


NOBODY = Caller()
