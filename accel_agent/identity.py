"""Telling which known device a reported one is. A bus address is no identity: a new card can change it."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from accel_agent.sightings import Sighting
from rackwright_common.db.columns import Row

_Either = Row | Sighting


def match(known: Sequence[Row], seen: Sequence[Sighting]) -> dict[str, Row]:
    """By the sightings' addresses."""
    shared = {serial for serial, n in Counter(each.serial for each in seen).items() if n > 1}
    found: dict[str, Row] = {}
    left = sorted(known, key=lambda device: (device.missing, -device.id))

    def pair(key: Callable[[_Either], Hashable], may: Callable[[Row, Sighting], object]) -> None:
        for each in seen:
            alike = (device for device in left if _ids(device) == _ids(each) and key(device) == key(each))
            if each.address not in found and (device := next((d for d in alike if may(d, each)), None)):
                found[each.address] = device
                left.remove(device)

    pair(lambda each: each.serial, lambda _, each: each.serial and each.serial not in shared)
    # A serial is unknown until the vendor's driver runs, and whenever a guest has the card.
    pair(
        lambda each: each.route,
        lambda old, new: None in (old.serial, new.serial) or old.serial == new.serial,
    )
    pair(lambda each: each.address, lambda old, _: old.route is None)
    return found


def _ids(device: _Either) -> tuple[str, str]:
    return device.vendor_id, device.product_id
