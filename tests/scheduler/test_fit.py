"""The column-wise fit, the seating on one host and the count of room, against trying everything."""

import itertools
import random

import numpy as np

from scheduler.deciding import seating
from scheduler.deciding.filtering import Sieve
from scheduler.decisions import DeviceAsk, Gang, Labels, Request
from scheduler.ledger.inventories import Inventory
from scheduler.vocabulary import SHARES
from tests.scheduler import fleets

TRAITS = ["A", "B", "C"]


def random_host(rng, name):
    devices = (
        (
            rng.sample(TRAITS, rng.randint(0, 2)),
            {rng.choice(["PGPU"] * 4 + ["FPGA"]): (Inventory(1, 1), int(rng.random() < 0.2))},
        )
        for _ in range(rng.randint(0, 6))
    )
    return fleets.tree(name, ((), {}), *devices)


def random_ask(rng, group):
    required, forbidden = rng.sample([[], [], [], *([trait] for trait in TRAITS)], 2)
    return DeviceAsk(
        resource_class=rng.choice(["PGPU"] * 5 + ["FPGA"]),
        count=rng.choice([1, 1, 2]),
        traits=Labels(required=required, forbidden=forbidden),
        group=group,
    )


def test_a_host_passes_exactly_when_some_assignment_of_devices_exists_and_the_seating_is_one():
    rng, outcomes = random.Random(7), []
    trees = [random_host(rng, f"h{number}") for number in range(100)]  # Enough to make the columns grow.
    hosts = fleets.snapshot(trees)
    for _ in range(40):
        asks = [random_ask(rng, group) for group in range(rng.randint(1, 3))]
        sieve = Sieve(hosts, Request(devices=asks, is_server=False), [])
        fitting = sieve.narrow().fitting
        assert fitting.tolist() == [fleets.can_seat(host, asks) for host in trees]
        outcomes += fitting.tolist()
        for row in np.flatnonzero(fitting):
            takes, host = next(seating.seatings(sieve.fit, sieve.reaches, row, [sieve.fit])), trees[row]
            assert sorted(take.group for take in takes) == [
                ask.group for ask in asks for _ in range(ask.count)
            ]
            assert len({take.slot for take in takes}) == len(takes)
            for take in takes:
                slot = host.layout.slots[take.slot]
                assert host.free(take.slot) == take.amount == 1
                assert slot.resource_class == asks[take.group].resource_class
                assert asks[take.group].traits.admit(host.layout.traits[slot.provider])
    assert 0.05 < np.mean(outcomes) < 0.95


def odd_tree(rng, name):
    def offer():
        total = rng.randint(1, 12)
        return Inventory(total, rng.choice([total, 4]), step_size=rng.choice([1, 1, 1, 2])), rng.randint(
            0, total // 2
        )

    providers = [
        ((), {key: offer() for key in ("VCPU", "DISK_GB", "VGPU") if rng.random() < 0.6})
        for _ in range(rng.randint(1, 3))
    ]
    return fleets.tree(name, *providers, aggregates=rng.sample(["left", "right"], rng.randint(0, 1)))


def test_what_is_counted_can_be_placed_and_no_more_on_nested_stepped_and_sharing_providers(conf):
    rng, counts = random.Random(3), []
    for _ in range(150):
        pools = [
            fleets.tree(
                side, ([SHARES], {"DISK_GB": (Inventory(20, 20), rng.randint(0, 18))}), aggregates=[side]
            )
            for side in rng.sample(["left", "right"], rng.randint(0, 2))
        ]
        trees = [*(odd_tree(rng, f"h{number}") for number in range(4)), *pools]
        free = {
            (t.uuids[s.provider], s.resource_class): t.free(n)
            for t in trees
            for n, s in enumerate(t.layout.slots)
        }
        sitting = fleets.sitting(fleets.snapshot(trees), conf)
        resources = {"VCPU": rng.randint(1, 4)} | {
            key: rng.randint(1, 6) for key in ("DISK_GB", "VGPU") if rng.random() < 0.6
        }
        gang = Gang(requests=(Request(resources=resources, is_server=False),))
        fits, placed = sitting.count(gang).fits, []
        while choices := sitting.decide(gang).placements:
            placed += choices
        assert all(amount <= free[key] for key, amount in fleets.claimed(placed).items())
        assert all(sum(fleets.claimed([each]).values()) == sum(resources.values()) for each in placed)
        assert len(placed) == fits
        counts.append(fits)
    assert min(counts) == 0
    assert sum(counts) > 300


def test_a_trait_is_met_by_the_host_or_else_by_the_devices_that_are_given(conf):
    gpu = {"PGPU": (Inventory(1, 1), 0)}
    trees = [
        fleets.tree("flat", (["FAST"], {"PGPU": (Inventory(8, 8), 0)})),
        fleets.tree("mixed", ((), {}), (["FAST"], gpu), ((), gpu)),
        fleets.tree("only-a-nic", ((), {}), (["FAST"], {}), ((), gpu)),
    ]

    def fitting(count, **traits):
        request = Request(resources={"PGPU": count}, traits=Labels(**traits), is_server=False)
        return list(
            itertools.compress(
                [each.name for each in trees], Sieve(fleets.snapshot(trees), request, []).narrow().fitting
            )
        )

    assert fitting(1, required=["FAST"]) == ["flat", "mixed"]
    assert fitting(2, required=["FAST"]) == ["flat"]
    assert fitting(1, forbidden=["FAST"]) == ["mixed", "only-a-nic"]
    assert fitting(2, forbidden=["FAST"]) == []


def test_a_row_keeps_nothing_of_the_tree_that_it_had_and_old_layouts_are_dropped():
    rng, hosts = random.Random(1), fleets.snapshot([])
    for number in range(400):
        hosts.put(host := random_host(rng, f"h{number % 2}"))
        hosts.remove(f"h{1 - number % 2}")
        hosts.tidy()
        free = [host.free(n) for n, slot in enumerate(host.layout.slots) if slot.resource_class == "PGPU"]
        assert (hosts.free("PGPU").sum(), hosts.present.sum()) == (sum(free), 1)
        assert hosts.layouts.column("size", lambda layout: len(layout.slots), int).sum() == len(host.used)
    assert len(hosts) == 2
    assert len(hosts.layouts.values) < 110
