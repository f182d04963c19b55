"""Names in a launcher's request that the fleet does not know. A typo must not pass for a full fleet."""

from collections.abc import Collection, Iterable, Iterator

from rackwright_common.errors import Invalid, did_you_mean
from rackwright_common.http.models import as_uuid
from scheduler.decisions import Request
from scheduler.snapshot.catalog import ZONE_KEY
from scheduler.snapshot.columns import Snapshot
from scheduler.vocabulary import STANDARD_CLASSES, STANDARD_TRAITS

_COMPARED = 1000  # Looking for the nearest of more names takes too long.


def refuse_idle_exclusions(hosts: Snapshot, request: Request) -> None:
    """They would let the work land on just what was meant to be avoided."""
    for sentence in _unknown(
        "trait", request.traits.forbidden - STANDARD_TRAITS, hosts.catalog.custom_traits
    ):
        raise Invalid(f"forbidden_traits: {sentence}")
    # A free node is named by its uuid, and leaves the ledger whenever it is taken.
    for sentence in _unknown(
        "host", (name for name in request.excluded_hosts if not as_uuid(name)), hosts.names
    ):
        raise Invalid(f"excluded_hosts: {sentence}")


def notes(hosts: Snapshot, request: Request) -> Iterator[str]:
    """Sentences to add to a refusal."""
    catalog = hosts.catalog
    yield from _unknown(
        "zone", filter(None, [request.zone]), [hosts.default_zone, *catalog.values.get(ZONE_KEY, ())]
    )
    yield from _unknown("host", filter(None, [request.host]), hosts.names)
    yield from _unknown("resource class", request.resources.keys() - STANDARD_CLASSES, catalog.custom_classes)
    yield from _unknown("trait", request.traits.required - STANDARD_TRAITS, catalog.custom_traits)
    asked = {*request.resources, *(ask.resource_class for ask in request.devices)}
    for trait in sorted(request.traits.required):
        layouts = hosts.layouts.values
        classes = {
            name
            for each in layouts
            for name, pools in each.pools.items()
            if any(trait in p.traits for p in pools)
        }
        if classes and classes.isdisjoint(asked) and not hosts.has_trait(trait).any():
            yield f"{trait} is a trait of {min(classes)}, which the request does not ask for."


def _unknown(kind: str, names: Iterable[str], known: Collection[str]) -> Iterator[str]:
    for name in sorted(name for name in names if name not in known)[:1]:
        yield f"There is no {kind} {name}.{did_you_mean(name, known) if len(known) <= _COMPARED else ''}"
