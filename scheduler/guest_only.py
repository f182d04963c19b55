"""Keeping work that runs on a host away from devices that only a guest could use."""

from collections.abc import Callable

from scheduler.decisions import Request
from scheduler.positions import GUEST_ONLY
from scheduler.vocabulary import is_countable


def left_out(request: Request, exists: Callable[[str], bool]) -> Request:
    """Unless the request names their trait itself. At a site that has none, no refusal mentions it."""
    named = request.traits.names.union(*(ask.traits.names for ask in request.devices))
    wants_devices = request.devices or any(map(is_countable, request.resources))
    if not wants_devices or GUEST_ONLY in named or not exists(GUEST_ONLY):
        return request
    traits = request.traits.model_copy(update={"forbidden": request.traits.forbidden | {GUEST_ONLY}})
    return request.model_copy(update={"traits": traits})
