"""Microversions: which one a request asks for, and which fields exist at it."""

import functools
import re
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel

from rackwright_common.errors import Invalid, NotAcceptable

HEADER = "OpenStack-API-Version"


class Version(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class Since:
    """Marks a model's field as absent below a version: `name: Annotated[str, Since(1, 5)]`."""

    major: int
    minor: int

    @property
    def version(self) -> Version:
        return Version(self.major, self.minor)


@dataclass(frozen=True)
class Microversions:
    service: str
    lowest: Version
    highest: Version
    default: Version | None = None  # For a request that names none. The lowest, unless given.
    legacy_header: str | None = None  # The API's own header, from before the common one.
    range_header: str | None = None  # With {} for "Minimum" and "Maximum".

    def negotiate(self, headers: Mapping[str, str]) -> Version:
        wanted = headers.get(self.legacy_header.lower()) if self.legacy_header else None
        for entry in headers.get(HEADER.lower(), "").split(","):
            service, _, number = entry.strip().partition(" ")
            if service.lower() == self.service:
                wanted = number
        if wanted is None:
            return self.default or self.lowest
        if wanted.strip().lower() == "latest":
            return self.highest
        if not (found := re.fullmatch(r"\s*([0-9]{1,6})\.([0-9]{1,6})\s*", wanted)):
            raise Invalid(
                f"{HEADER}: invalid version string: {wanted[:40]}. "
                f"Send one such as {self.highest}, or 'latest'."
            )
        version = Version(int(found[1]), int(found[2]))
        if not self.lowest <= version <= self.highest:
            raise NotAcceptable(
                f"Unacceptable version header: {version}. This API has {self.lowest} to {self.highest}.",
                details={"min_version": str(self.lowest), "max_version": str(self.highest)},
            )
        return version

    def reply_headers(self, version: Version | None) -> dict[str, str]:
        headers = {"Vary": ", ".join(filter(None, (HEADER.lower(), self.legacy_header)))}
        if self.range_header:
            headers[self.range_header.format("Minimum")] = str(self.lowest)
            headers[self.range_header.format("Maximum")] = str(self.highest)
        if version is not None:
            headers[HEADER] = f"{self.service} {version}"
            if self.legacy_header:
                headers[self.legacy_header] = str(version)
        return headers


@functools.cache
def first_versions(model: type[BaseModel]) -> dict[str, Version]:
    """The table of field to first version, for the fields that have one."""
    return {
        name: mark.version
        for name, field in model.model_fields.items()
        for mark in field.metadata
        if isinstance(mark, Since)
    }


def too_new(value: object, version: Version) -> tuple[str, Version] | None:
    """The first field that a request sets although its version does not have it."""
    if isinstance(value, list):
        return next(filter(None, (too_new(item, version) for item in value)), None)
    if isinstance(value, BaseModel):
        for name in sorted(value.model_fields_set):
            if (first := first_versions(type(value)).get(name, version)) > version:
                return name, first
            if found := too_new(getattr(value, name), version):
                return found
    return None


@functools.cache
def hidden_fields(model: type[BaseModel], version: Version) -> dict[str, Any]:
    """What a reply must leave out, in the nested form that pydantic's `exclude` takes."""
    hidden: dict[str, Any] = {name: True for name, first in first_versions(model).items() if first > version}
    for name, field in model.model_fields.items():
        many = typing.get_origin(field.annotation) is list
        inner = typing.get_args(field.annotation)[0] if many else field.annotation
        if name in hidden or not (isinstance(inner, type) and issubclass(inner, BaseModel)):
            continue
        if within := hidden_fields(inner, version):
            hidden[name] = {"__all__": within} if many else within
    return hidden
