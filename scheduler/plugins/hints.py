"""Reading scheduler hints, which clients send as one text or as a list of them."""

import functools

from rackwright_common.errors import Invalid
from rackwright_common.http.models import as_uuid
from scheduler.decisions import Request

MAX_VALUES = 1000


def texts(request: Request, name: str) -> list[str]:
    value = request.hints.get(name) or []
    values = value if isinstance(value, list) else [value]
    if len(values) > MAX_VALUES or not all(isinstance(each, str) for each in values):
        raise Invalid(f"hints.{name}: this must be a text, or a list of at most {MAX_VALUES}.")
    return values


def text(request: Request, name: str) -> str | None:
    if len(values := texts(request, name)) > 1:
        raise Invalid(f"hints.{name}: this takes one value.")
    return values[0] if values else None


def uuids(request: Request, name: str) -> list[str]:
    return _uuids(name, tuple(texts(request, name)))


@functools.lru_cache(64)  # Each member of a gang asks again.
def _uuids(name: str, values: tuple[str, ...]) -> list[str]:
    found = {value: as_uuid(value) for value in values}
    if odd := [value for value, uuid in found.items() if uuid is None]:
        raise Invalid(f"hints.{name}: {odd[0][:80]} is not the uuid of a server or another consumer.")
    return list(filter(None, found.values()))
