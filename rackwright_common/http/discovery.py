"""The entry for a major version that the APIs' discovery documents are made of."""

from pydantic import Field

from rackwright_common.http.call import Call
from rackwright_common.http.models import Link, Output
from rackwright_common.http.versions import Microversions


class MajorVersion(Output):
    id: str
    status: str = "CURRENT"
    links: list[Link]
    # Clients differ in which name they read the highest microversion from.
    min_version: str | None = Field(default=None, exclude_if=lambda value: value is None)
    max_version: str | None = Field(default=None, exclude_if=lambda value: value is None)
    version: str | None = Field(default=None, exclude_if=lambda value: value is None)


class VersionList(Output):
    versions: list[MajorVersion]


class OneVersion(Output):
    version: MajorVersion


class NamedVersionList(VersionList):
    name: str
    description: str
    default_version: MajorVersion


def major_version(
    call: Call, name: str, path: str, microversions: Microversions | None = None
) -> MajorVersion:
    entry = MajorVersion(id=name, links=call.links(path))
    if microversions:
        entry.min_version = str(microversions.lowest)
        entry.max_version = entry.version = str(microversions.highest)
    return entry
