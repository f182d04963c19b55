"""The one error type. Each API renders it in its own shape; commands print its message."""

import difflib
from collections.abc import Iterable, Mapping, Sequence


class RackwrightError(Exception):
    """Something that cannot be done, with a message that tells a person why."""

    status = 500
    code = "internal"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        details: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = dict(details or {})
        self.headers = dict(headers or {})


class SetupError(RackwrightError):
    """The configuration or the machine needs an operator's attention."""

    code = "setup"


class Invalid(RackwrightError):
    status, code = 400, "invalid"


class Unauthorized(RackwrightError):
    status, code = 401, "unauthorized"


class Forbidden(RackwrightError):
    status, code = 403, "forbidden"


class NotFound(RackwrightError):
    status, code = 404, "not_found"


class MethodNotAllowed(RackwrightError):
    status, code = 405, "method_not_allowed"


class NotAcceptable(RackwrightError):
    status, code = 406, "not_acceptable"


class TooSlow(RackwrightError):
    status, code = 408, "too_slow"


class Conflict(RackwrightError):
    status, code = 409, "conflict"


class TooLarge(RackwrightError):
    status, code = 413, "too_large"


class Throttled(RackwrightError):
    status, code = 429, "throttled"


class Unavailable(RackwrightError):
    status, code = 503, "unavailable"


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, to append to a message; empty if none is near."""
    nearest = difflib.get_close_matches(name := name[:200], list(known), n=5)
    nearest.sort(key=lambda each: sorted(each) != sorted(name))  # Swapped letters are the likeliest slip.
    return f" Did you mean {nearest[0]}?" if nearest else ""


def some(names: Sequence[str], most: int = 5) -> str:
    """For a message: the first few, and how many are left out."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
