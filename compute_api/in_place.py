"""A resize on the same host: what must be added to the old size, and what the new one then holds."""

from collections import Counter

from rackwright_common.db.columns import Row
from scheduler.decisions import ANY, Choice, DeviceAsk, DevicePick, Request
from scheduler.vocabulary import is_countable


class Growth:
    def __init__(self, home: Row, new: Request) -> None:
        old = Request.model_validate(home.request)
        self._kept: dict[str, dict[str, int]] = {}
        self._picks: list[DevicePick] = []
        self._home = home
        # Devices that were chosen to be close together are kept as a set, or not at all.
        same_terms = (old.traits, old.nearness) == (new.traits, new.nearness)
        self._may_keep = same_terms and (new.nearness is None or _countable(old) == _countable(new))
        resources = {name: self._keep(name, amount, None) for name, amount in new.resources.items()}
        devices, unmatched = [], list(old.devices)
        for ask in new.devices:
            like = next(
                (
                    each
                    for each in unmatched
                    if (each.resource_class, each.traits) == (ask.resource_class, ask.traits)
                ),
                None,
            )
            if like:
                unmatched.remove(like)
            if more := self._keep(ask.resource_class, ask.count, like, ask.group) if like else ask.count:
                devices.append(ask.model_copy(update={"count": more}))
        resources = {name: amount for name, amount in resources.items() if amount}
        adds_devices = devices or any(map(is_countable, resources))
        terms = {} if adds_devices or not self._may_keep else {"traits": ANY, "nearness": None}
        here = {
            "host": home.host_name,
            "excluded_hosts": frozenset(),
            "resources": resources,
            "devices": tuple(devices),
        }
        self.request = new.model_copy(update=here | terms)

    def whole(self, added: Choice) -> Choice:
        allocations = {
            provider: dict(Counter(self._kept.get(provider)) + Counter(added.allocations.get(provider)))
            for provider in self._kept | added.allocations
        }
        return added.model_copy(
            update={"allocations": allocations, "devices": (*self._picks, *added.devices)}
        )

    def _keep(self, name: str, wanted: int, like: DeviceAsk | None, group: int | None = None) -> int:
        """Returns how much more is needed."""
        picks = {pick["provider_uuid"]: pick for pick in self._home.picks}
        for provider, held in self._home.allocations.items():
            pick, kept = picks.get(provider), self._kept.get(provider, {})
            if (
                pick
                and is_countable(name)
                and not (self._may_keep and pick.get("group") == (like and like.group))
            ):
                continue
            if amount := min(wanted, held.get(name, 0) - kept.get(name, 0)):
                self._kept[provider] = kept | {name: kept.get(name, 0) + amount}
                self._picks += [DevicePick(**pick | {"group": group})] if pick and not kept else []
                wanted -= amount
        return wanted


def _countable(request: Request) -> tuple[object, ...]:
    return request.devices, {name: count for name, count in request.resources.items() if is_countable(name)}
