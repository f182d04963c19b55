"""The base and the field types of Placement's bodies and queries."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from rackwright_common.errors import did_you_mean
from rackwright_common.http.models import MAX_INT, as_uuid
from rackwright_common.http.versions import Since, Version, first_versions


@dataclass(frozen=True)
class RequiredSince(Since):
    """The field came with this version, and must be given from then on."""


def problem(keyword: str, text: str) -> PydanticCustomError:
    return PydanticCustomError(keyword, "{text}", {"text": text})


def unexpected(name: str, note: str = "") -> PydanticCustomError:
    text = f"Additional properties are not allowed ('{name[:80]}' was unexpected)"
    return problem("additionalProperties", f"{text}.{note}".rstrip("."))


class Schema(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _fields_of_version(cls, raw: Any, info: ValidationInfo) -> Any:
        if isinstance(raw, dict) and isinstance(version := info.context, Version):
            for name in raw:
                cls.check_name(name, version)
            if missing := [name for name in _required(cls, version) if name not in raw]:
                raise problem("required", f"'{missing[0]}' is a required property")
        return raw

    @classmethod
    def check_name(cls, name: str, version: Version) -> None:
        if name not in cls.model_fields:
            raise unexpected(name, did_you_mean(name, cls.model_fields))
        if (first := first_versions(cls).get(name, version)) > version:
            raise unexpected(name, f" It needs version {first}; the request has {version}")


@functools.cache
def _required(model: type[Schema], version: Version) -> list[str]:
    return [
        name
        for name, field in model.model_fields.items()
        if any(isinstance(mark, RequiredSince) and mark.version <= version for mark in field.metadata)
    ]


def _uuid(text: str) -> str:
    if canonical := as_uuid(text):
        return canonical
    raise problem("format", f"{text[:80]!r} is not a 'uuid'")


def unique(items: list[str]) -> list[str]:
    if len(set(items)) < len(items):
        raise problem("uniqueItems", f"{repr(items)[:200]} has non-unique elements")
    return items


Uuid = Annotated[str, AfterValidator(_uuid)]
UuidKey = Annotated[str, Field(pattern=r"^[0-9a-fA-F-]{36}$"), AfterValidator(_uuid)]
UpperName = Annotated[str, Field(pattern=r"^[A-Z0-9_]+$", max_length=255)]
Identifier = Annotated[str, Field(min_length=1, max_length=255)]
Count = Annotated[int, Field(ge=1, le=MAX_INT)]
