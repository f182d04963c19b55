"""One request, as a handler sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from oslo_config import cfg

from rackwright_common.auth.caller import Caller
from rackwright_common.auth.policy import Policy
from rackwright_common.auth.rules import Rule
from rackwright_common.db.database import Database
from rackwright_common.db.pages import Page, Window
from rackwright_common.errors import Forbidden
from rackwright_common.http.models import Link, Paged
from rackwright_common.http.versions import Version
from rackwright_common.runtime import Runtime


@dataclass(frozen=True)
class Call:
    runtime: Runtime
    policy: Policy
    caller: Caller
    version: Version
    origin: str  # Scheme, host and port as the client wrote them, and any path that a proxy took off.
    prefix: str
    path: str
    arguments: Mapping[str, str]
    headers: Mapping[str, str]  # With names in lower case.
    address: str

    @property
    def db(self) -> Database:
        return self.runtime.db

    @property
    def conf(self) -> cfg.ConfigOpts:
        return self.runtime.conf

    @property
    def host_uuid(self) -> str:
        """The calling host. Agents' routes take no host from the URL, so none can name another."""
        if self.caller.host_uuid is None:
            raise Forbidden("Only a host's agent can do this.")
        return self.caller.host_uuid

    def allows(self, rule: Rule) -> bool:
        return self.policy.allows(self.caller, rule)

    def require(self, rule: Rule) -> None:
        self.policy.require(self.caller, rule)

    def project_unless(self, see_all: Rule) -> str | None:
        """The project that a look-up is confined to, or None for a caller who may see them all."""
        return None if self.allows(see_all) else self.caller.project_id or ""

    def own_project(self, what: str) -> str:
        if self.caller.project_id is None:
            raise Forbidden(f"{what} belongs to a project. Sign in with a project's scope.")
        return self.caller.project_id

    def url(self, path: str) -> str:
        return f"{self.origin}{self.prefix}{quote(path)}"

    def links(self, path: str) -> list[Link]:
        return [Link(href=self.url(path))]

    def window(self, query: Paged) -> Window:
        most = self.conf.api.max_limit
        return Window(min(query.limit or most, most), query.marker)

    def next_url(self, page: Page) -> str | None:
        if page.next_marker is None:
            return None
        return f"{self.url(self.path)}?{urlencode({**self.arguments, 'marker': page.next_marker})}"

    def next_links(self, page: Page) -> list[Link]:
        return [Link(href=url, rel="next")] if (url := self.next_url(page)) else []
