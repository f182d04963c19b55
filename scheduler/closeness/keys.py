"""Reading `accel:closeness` and `accel:nics`, as flavors, device profiles and launchers write them."""

from collections.abc import Mapping

from rackwright_common.errors import Invalid, did_you_mean
from scheduler.decisions import DeviceAsk, Labels, Nearness, Request
from scheduler.positions import NIC_CLASS, RDMA_TRAIT, Level
from scheduler.vocabulary import is_countable

CLOSENESS, NICS = "accel:closeness", "accel:nics"
_ON_THE_BUS = {"switch": Level.SWITCH, "host_bridge": Level.HOST_BRIDGE, "numa": Level.NUMA}
VALUES = {
    CLOSENESS: {"preferred": Level.HOST, "nvlink": Level.NVLINK, **_ON_THE_BUS},
    NICS: {"nearest": Level.HOST, **_ON_THE_BUS},
}


def read(specs: Mapping[str, str], field: str) -> dict[str, Level]:
    found = {}
    for key, levels in VALUES.items():
        if key in specs:
            if (value := specs[key].strip().lower()) not in levels:
                raise Invalid(
                    f"{field}.{key}: the value must be one of {', '.join(levels)}."
                    + did_you_mean(value, levels)
                )
            found[key] = levels[value]
    return found


def applied(request: Request, wishes: Mapping[str, Level], group: int | None = None) -> Request:
    """If NICs are wanted and the request has none, it gets one RDMA NIC a device, labelled `group`."""
    if not wishes:
        return request
    plain = (DeviceAsk(resource_class=name, count=n) for name, n in request.resources.items())
    asks = [ask for ask in (*request.devices, *plain) if is_countable(ask.resource_class)]
    nics, leads = ([ask for ask in asks if (ask.resource_class == NIC_CLASS) == n] for n in (True, False))
    if NICS not in wishes and not leads:
        nics, leads = [], nics
    if len({(ask.resource_class, ask.traits) for ask in leads}) != 1:
        raise Invalid(
            f"{min(wishes)}: this needs devices of exactly one class, with one set of traits, "
            "as in resources:PGPU=4."
        )
    count, added = sum(ask.count for ask in leads), []
    if NICS in wishes and not nics:
        rdma = Labels(required=frozenset([RDMA_TRAIT]))
        added = nics = [DeviceAsk(resource_class=NIC_CLASS, count=count, traits=rdma, group=group)]
    if NICS in wishes and len({ask.traits for ask in nics}) > 1:
        raise Invalid(f"{NICS}: the NICs must all be asked for with one set of traits.")
    nearness = Nearness(
        resource_class=leads[0].resource_class,
        within=wishes.get(CLOSENESS, Level.HOST),
        nics_within=wishes.get(NICS, Level.HOST),
    )
    if nearness.nics_within < Level.HOST and sum(ask.count for ask in nics) % count:
        raise Invalid(f"{NICS}: each of the {count} devices needs the same number of NICs, or use nearest.")
    changes = {"devices": (*request.devices, *added), "nearness": nearness}
    try:
        return Request.model_validate(dict(request) | changes)
    except Invalid as error:  # The request was within its bounds before the NICs were added.
        raise Invalid(f"{NICS}: this adds {count} NICs. {error.message}") from None
