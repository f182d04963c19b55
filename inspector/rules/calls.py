"""The action api-call: a GET, made before the inspection's outcome is written, so perhaps more than once."""

import re
import time
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import urlsplit

import requests
from pydantic import Field, TypeAdapter

from rackwright_common.errors import Invalid, Unavailable
from rackwright_common.http import json_input
from rackwright_common.http.models import Input
from rackwright_common.remote import direct_session, root_cause


class _Request(Input):
    url: str
    headers: dict[str, str] | None = None
    timeout: Annotated[float, Field(gt=0, le=30)] = 5
    retries: Annotated[int, Field(ge=0, le=5)] = 3
    backoff_factor: Annotated[float, Field(ge=0, le=2)] = 0.3


def check(arguments: Mapping[str, Any]) -> None:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/\S*)?", _read(arguments).url):
        raise Invalid(
            "the url must begin with http:// or https:// and a fixed host. Fields may come after it."
        )


def time_limit(arguments: Mapping[str, Any]) -> float:
    request = _read(arguments)
    return float((request.retries + 1) * 2 * request.timeout + request.backoff_factor * 2**request.retries)


def make(arguments: Mapping[str, Any]) -> None:
    request, cause = _read(arguments), ""
    for attempt in range(request.retries + 1):
        time.sleep(request.backoff_factor * 2 ** (attempt - 1) if attempt else 0)
        try:
            with direct_session() as session:
                options: dict[str, Any] = {
                    "timeout": request.timeout,
                    "allow_redirects": False,
                    "stream": True,
                }
                status = session.get(request.url, headers=request.headers, **options).status_code
        except requests.exceptions.InvalidHeader:  # Its message would quote the header.
            status, cause = 400, "a header is malformed"
        except (requests.RequestException, ValueError) as error:
            status, cause = 503, root_cause(error)
        else:
            cause = f"it answered {status}"
        if status < 300:
            return
        if status < 500 and status != 429:
            break
    raise Unavailable(f"A rule's api-call to {urlsplit(request.url).netloc} failed: {cause}.")


def _read(arguments: Mapping[str, Any]) -> _Request:
    return json_input.validate(TypeAdapter(_Request), dict(arguments))
