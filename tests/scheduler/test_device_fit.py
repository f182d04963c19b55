"""The column-wise fit test and the pick on one host, against trying every assignment."""

import itertools
import random

import numpy as np

from scheduler import device_fit, filtering
from scheduler.decisions import DeviceAsk, Request, Traits
from scheduler.host_records import Device, DeviceKind, HostRecord
from scheduler.ledger.providers import Inventory
from scheduler.snapshot import Snapshot

TRAITS = ["A", "B", "C"]


def random_host(rng, name):
    kinds = (
        DeviceKind(rng.choice(["PGPU"] * 4 + ["FPGA"]), frozenset(rng.sample(TRAITS, rng.randint(0, 2))))
        for _ in range(rng.randint(0, 6))
    )
    devices = [
        Device(f"{name}-{n}", kind, Inventory(1, 1, used=rng.random() < 0.2)) for n, kind in enumerate(kinds)
    ]
    return HostRecord(name, name, True, True, 0, "z", frozenset(), {}, devices)


def random_ask(rng, group):
    required, forbidden = rng.sample([[], [], [], *([trait] for trait in TRAITS)], 2)
    traits = Traits(required=required, forbidden=forbidden)
    return DeviceAsk(
        resource_class=rng.choice(["PGPU"] * 5 + ["FPGA"]),
        count=rng.choice([1, 1, 2]),
        traits=traits,
        group=group,
    )


def serves(device, ask):
    traits = device.kind.traits
    right = device.kind.resource_class == ask.resource_class and ask.traits.required <= traits
    return right and not ask.traits.forbidden & traits and not device.inventory.used


def can_be_met(host, asks):
    units = [ask for ask in asks for _ in range(ask.count)]
    return any(all(map(serves, chosen, units)) for chosen in itertools.permutations(host.devices, len(units)))


def test_a_host_passes_exactly_when_some_assignment_exists_and_the_pick_is_one():
    rng, snapshot, outcomes = random.Random(7), Snapshot("z"), []
    hosts = [random_host(rng, f"h{number}") for number in range(150)]  # Enough to make the columns grow.
    for host in hosts:
        snapshot.put(host)
    for _ in range(60):
        asks = [random_ask(rng, group) for group in range(rng.randint(1, 3))]
        fitting, explanation = filtering.narrow(snapshot, Request(devices=asks), [])
        assert fitting.tolist() == [can_be_met(host, asks) for host in hosts]
        assert sum(step.removed for step in explanation.steps) == len(hosts) - fitting.sum()
        outcomes += fitting.tolist()
        for row in np.flatnonzero(fitting):
            by_uuid, picks = (
                {device.provider_uuid: device for device in hosts[row].devices},
                device_fit.pick(hosts[row], asks),
            )
            assert sorted(pick.group for pick in picks) == [
                ask.group for ask in asks for _ in range(ask.count)
            ]
            assert all(serves(by_uuid.pop(pick.provider_uuid), asks[pick.group]) for pick in picks)
    assert 0.05 < np.mean(outcomes) < 0.95


def test_a_kind_of_device_that_no_host_has_any_more_loses_its_column():
    rng, snapshot = random.Random(1), Snapshot("z")
    for _ in range(50):
        snapshot.put(host := random_host(rng, "h"))
        assert set(snapshot.device_kinds) == {device.kind for device in host.devices}
        assert snapshot.free_devices(snapshot.device_kinds).tolist() == [
            sum(d.inventory.free for d in host.devices)
        ]
