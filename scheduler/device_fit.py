"""Whether a host's free devices can meet a request, for all hosts at once; and which ones, on one host."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scheduler.decisions import DeviceAsk, DevicePick, Request, Traits
from scheduler.host_records import Device, DeviceKind, HostRecord
from scheduler.interfaces import Verdict
from scheduler.snapshot import Snapshot


def with_devices_apart(request: Request, kinds: Sequence[DeviceKind]) -> Request:
    """Let a plain request say PGPU=2 and a GPU's trait: both are moved to where devices are asked for."""
    offered: dict[str, set[str]] = defaultdict(set)
    for kind in kinds:
        offered[kind.resource_class] |= kind.traits
    plain = [
        DeviceAsk(resource_class=name, count=n) for name, n in request.resources.items() if name in offered
    ]
    asks, moved = [], set()
    for ask in (*request.devices, *plain):
        possible = offered.get(ask.resource_class, set())
        moved |= possible
        traits = Traits(
            required=ask.traits.required | (request.traits.required & possible),
            forbidden=ask.traits.forbidden | (request.traits.forbidden & possible),
        )
        asks.append(ask.model_copy(update={"traits": traits}))
    return request.model_copy(
        update={
            "resources": {name: n for name, n in request.resources.items() if name not in offered},
            "devices": tuple(asks),
            "traits": Traits(
                required=request.traits.required - moved, forbidden=request.traits.forbidden - moved
            ),
        }
    )


def verdicts(hosts: Snapshot, asks: Sequence[DeviceAsk]) -> Iterator[Verdict]:
    """Exact, by Hall's theorem: each set of asks needs enough devices that suit at least one of them."""
    needs: dict[str, Counter[Traits]] = defaultdict(Counter)
    for ask in asks:
        needs[ask.resource_class][ask.traits] += ask.count
    for name, counts in needs.items():
        kinds = [kind for kind in hosts.device_kinds if kind.resource_class == name]
        for size in range(1, len(counts) + 1):
            for together in itertools.combinations(counts, size):
                need = sum(counts[traits] for traits in together)
                free = hosts.free_devices(
                    k for k in kinds if any(traits.admit(k.traits) for traits in together)
                )
                lacking = f"without {need} free {' or '.join(_describe(name, traits) for traits in together)}"
                yield Verdict(name, free >= need, lacking, free)


def pick(host: HostRecord, asks: Sequence[DeviceAsk]) -> list[DevicePick]:
    """Give each unit that is asked for a device, on a host that passed the verdicts."""
    units = [ask for ask in asks for _ in range(ask.count)]
    holders: dict[int, list[int]] = defaultdict(list)  # From a device's index to the units that it serves.

    def seat(unit: int, tried: set[int]) -> bool:
        suitable = [
            n for n, device in enumerate(host.devices) if n not in tried and _suits(device, units[unit])
        ]
        for n in suitable:
            if len(holders[n]) < host.devices[n].inventory.largest_claim:
                holders[n].append(unit)
                return True
        tried.update(suitable)
        for n in suitable:  # All are taken: see whether a holder can move to a device of another kind.
            for place, other in enumerate(holders[n]):
                if seat(other, tried):
                    holders[n][place] = unit
                    return True
        return False

    if not all(seat(unit, set()) for unit in range(len(units))):
        raise AssertionError(f"{host.name} passed the device verdicts but cannot seat the request.")
    return [
        DevicePick(provider_uuid=host.devices[n].provider_uuid, group=units[unit].group)
        for n in sorted(holders)
        for unit in holders[n]
    ]


def _suits(device: Device, ask: DeviceAsk) -> bool:
    return device.kind.resource_class == ask.resource_class and ask.traits.admit(device.kind.traits)


def _describe(name: str, traits: Traits) -> str:
    terms = [*sorted(traits.required), *(f"not {trait}" for trait in sorted(traits.forbidden))]
    return f"{name} [{', '.join(terms)}]" if terms else name
