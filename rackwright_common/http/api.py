"""The description of one API: where it lives, its routes, its versions and the shape of its errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rackwright_common.auth.rules import Rule
from rackwright_common.errors import NotAcceptable, RackwrightError
from rackwright_common.http.dialect import Dialect
from rackwright_common.http.routes import Route
from rackwright_common.http.versions import Microversions, Version

ErrorShape = Callable[[RackwrightError], dict[str, Any]]


@dataclass(frozen=True)
class Api:
    title: str
    service_type: str  # Its type in the catalog.
    prefix: str  # Where it is mounted when all APIs share a port.
    port: int  # Where it listens alone.
    routes: Sequence[Route]
    error_shape: ErrorShape
    microversions: Microversions | None = None
    too_new: type[RackwrightError] = NotAcceptable  # For a field or route above the request's version.
    dialect: type[Dialect] = Dialect
    html_errors: bool = False  # For a client that prefers HTML to JSON.
    catalog_path: str = ""
    implied_root: str = ""  # A path may leave this out, as Ironic's bookmark links do.
    json_suffix_below: Version | None = None  # Below this version, a path may end in ".json".

    @property
    def rules(self) -> list[Rule]:
        used = (rule for route in self.routes for rule in (route.rule, *route.also))
        return list(dict.fromkeys(rule for rule in used if isinstance(rule, Rule)))
