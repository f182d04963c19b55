"""Narrowing all hosts to those that fit, while counting what each constraint removes."""

from collections.abc import Iterable, Iterator

import numpy as np

from scheduler import device_fit
from scheduler.decisions import Explanation, Request, Step
from scheduler.interfaces import Filter, Verdict
from scheduler.snapshot import Mask, Snapshot


def narrow(hosts: Snapshot, request: Request, filters: Iterable[Filter]) -> tuple[Mask, Explanation]:
    fitting = hosts.present
    left = total = int(np.count_nonzero(fitting))
    steps = []
    for verdict in _verdicts(hosts, request, filters):
        before, fitting = fitting, fitting & verdict.passes
        if removed := left - int(np.count_nonzero(fitting)):
            left -= removed
            most = None if verdict.free is None or left else int(verdict.free[before].max())
            steps.append(
                Step(
                    constraint=verdict.constraint,
                    lacking=verdict.lacking,
                    removed=removed,
                    left=left,
                    most_free=most,
                )
            )
        if not left:
            break
    return fitting, Explanation(summary=_summary(total, left, steps), hosts=total, steps=tuple(steps))


def _verdicts(hosts: Snapshot, request: Request, filters: Iterable[Filter]) -> Iterator[Verdict]:
    """From where the caller wants to be down to what is scarce, so the last step names the real obstacle."""
    if request.host is not None:
        yield Verdict("host", hosts.named(request.host), f"not named {request.host}")
    if request.zone is not None:
        yield Verdict("zone", hosts.in_zone(request.zone), f"outside zone {request.zone}")
    for plugin in filters:
        yield from plugin.check(hosts, request)
    for trait in sorted(request.traits.required):
        yield Verdict(trait, hosts.has_trait(trait), f"without the trait {trait}")
    for trait in sorted(request.traits.forbidden):
        yield Verdict(trait, ~hosts.has_trait(trait), f"with the forbidden trait {trait}")
    yield from device_fit.verdicts(hosts, request.devices)
    for name, amount in request.resources.items():
        room = hosts.largest_claim(name)
        yield Verdict(name, room >= amount, f"without {amount} free {name}", room)


def _summary(total: int, left: int, steps: list[Step]) -> str:
    if not total:
        return "No host fits: none has joined yet."
    hosts = f"{total} host{'s' if total > 1 else ''}"
    outcome = f"{left} of {hosts} fit{'s' if left == 1 else ''}" if left else "No host fits"
    return f"{outcome}. Ruled out: {'; '.join(map(str, steps))}." if steps else f"{outcome}."
