"""How a route says who may call it. Operators override a rule by its name in policy.yaml."""

from dataclasses import dataclass

ADMIN = "role:admin"
# Looking at the site as a whole: machines, hosts, devices, events.
SITE_READER = "role:admin or role:service or (role:reader and system_scope:all)"
SITE_WRITER = "role:admin or role:service"
READER = "role:reader or role:service"
PROJECT_MEMBER = "role:member and not system_scope:all"
ANY_USER = "is_user:True"
HOST = "is_host:True"


@dataclass(frozen=True)
class Rule:
    name: str
    default: str
    description: str


@dataclass(frozen=True)
class Open:
    """No sign-in is needed, on purpose."""

    reason: str
    takes_secrets: bool = False  # Then it needs TLS, as routes with a rule do.


DISCOVERY = Open("Clients read this before they sign in.")
# Here, because a deploy that joins also makes a token.
ADMIT = Rule("identity:hosts:admit", ADMIN, "Make join tokens, and revoke hosts' credentials.")
