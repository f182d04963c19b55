"""Bases and field types for what crosses the wire."""

import uuid
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer

MAX_INT = 2**31 - 1


class Input(BaseModel):
    """A body or query. Unknown fields are refused, so that a typo never passes silently."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class LenientInput(BaseModel):
    """For senders that add fields of their own, such as a newer agent."""

    model_config = ConfigDict(extra="ignore", defer_build=True)


class Output(BaseModel):
    model_config = ConfigDict(defer_build=True, serialize_by_alias=True)


class Link(Output):
    href: str
    rel: str = "self"


class Paged(Input):
    limit: Annotated[int, Field(ge=0)] | None = None
    marker: str | None = None


def as_uuid(text: str) -> str | None:
    """The canonical spelling, or None if `text` is not a UUID."""
    try:
        return str(uuid.UUID(text))
    except ValueError:
        return None


def is_row_id(text: str) -> bool:
    """Whether it is a number that every database can compare with an id."""
    return text.isascii() and text.isdigit() and len(text) < 10


def _uuid(text: str) -> str:
    if canonical := as_uuid(text):
        return canonical
    raise ValueError("this is not a UUID")


def _printable(text: str) -> str:
    if not text.strip() or any(character < " " or "\x7f" <= character <= "\x9f" for character in text):
        raise ValueError("this must not be blank or hold control characters")
    return text


UuidText = Annotated[str, AfterValidator(_uuid)]
Label = Annotated[str, Field(min_length=1, max_length=255), AfterValidator(_printable)]
ShortText = Annotated[str, Field(max_length=255)]
SpecValue = Annotated[str, Field(max_length=255, coerce_numbers_to_str=True)]
Amount = Annotated[int, Field(ge=0, le=MAX_INT)]
Positive = Annotated[int, Field(ge=1, le=MAX_INT)]
Instant = Annotated[
    datetime, PlainSerializer(lambda moment: moment.isoformat(timespec="seconds"), return_type=str)
]
