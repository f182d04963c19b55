import itertools
import random
from collections import Counter

import pytest

from rackwright_common.errors import Conflict, Invalid
from scheduler.deciding.filtering import Sieve
from scheduler.decisions import Gang, Request
from scheduler.filters.compute_capabilities import ComputeCapabilitiesFilter
from scheduler.ledger.inventories import Inventory
from scheduler.snapshot.catalog import Aggregate, Catalog
from scheduler.vocabulary import SHARES
from tests.harness.site import load_config
from tests.scheduler import fleets

RACKS = Catalog({name: Aggregate(name, name, {"rack": name}) for name in ("r0", "r1", "r2")})


def gang(*parts, **terms):
    return Gang(
        requests=tuple(Request(resources=sizes, count=n, is_server=False) for sizes, n in parts), **terms
    )


def decide(conf, trees, wanted):
    hosts = fleets.snapshot(trees)
    hosts.set_catalog(RACKS)
    return fleets.sitting(hosts, conf).decide(wanted), hosts


def is_valid(wanted, sizes, racks, names):
    members, used = (
        [r.resources for r in wanted.requests for _ in range(r.count)],
        {name: Counter() for name in sizes},
    )
    for member, name in zip(members, names, strict=True):
        used[name].update(member)
    domains = {"host": names, "rack": [racks[name] for name in names], None: [0]}
    crowded = wanted.spread_limit and max(Counter(domains[wanted.spread_by]).values()) > wanted.spread_limit
    return (
        all(used[name] <= Counter(sizes[name]) for name in sizes)
        and len(set(domains[wanted.pack_by])) == 1
        and not crowded
    )


@pytest.mark.slow
def test_a_gang_is_refused_only_if_no_assignment_exists(conf):
    rng, outcomes = random.Random(5), Counter()
    for _ in range(250):
        sizes = {
            f"h{n}": {"VCPU": rng.choice([4, 6, 8]), "MEMORY_MB": rng.choice([4, 8])}
            for n in range(rng.randint(2, 4))
        }
        racks = {name: rng.choice(["r0", "r1"]) for name in sizes}
        parts = [
            ({"VCPU": rng.randint(1, 6), "MEMORY_MB": rng.randint(1, 4)}, rng.randint(1, 2))
            for _ in range(rng.randint(1, 3))
        ]
        terms = rng.choice(
            [
                {},
                {},
                {"pack_by": "rack"},
                {"pack_by": "host"},
                {"spread_by": "rack", "spread_limit": 2},
                {"pack_by": "rack", "spread_by": "host", "spread_limit": 2},
            ]
        )
        wanted = gang(*parts, **terms)
        decision, hosts = decide(
            conf, [fleets.plain(name, [racks[name]], **each) for name, each in sizes.items()], wanted
        )
        possible = any(
            is_valid(wanted, sizes, racks, names) for names in itertools.product(sizes, repeat=wanted.size)
        )
        assert bool(decision.placements) == possible, (sizes, racks, wanted)
        if possible:
            assert is_valid(wanted, sizes, racks, [choice.host_name for choice in decision.placements])
        assert hosts.instances.sum() == len(decision.placements)
        outcomes[possible] += 1
    assert min(outcomes.values()) > 50


def test_members_that_spreading_would_strand_are_fitted_exactly(conf):
    trees = [fleets.plain(f"h{n}", VCPU=12) for n in range(40)]
    decision, hosts = decide(conf, trees, gang(({"VCPU": 4}, 60), ({"VCPU": 6}, 40)))
    assert (len(decision.placements), hosts.free("VCPU").sum()) == (100, 0)


def test_a_search_that_cannot_end_in_time_is_refused_as_too_complex_and_holds_nothing(conf):
    hosts = fleets.snapshot([fleets.plain(f"h{n}", VCPU=101 + 2 * n) for n in range(12)])
    # Even members fill the fleet only if each odd host is left one short, and then they are too many.
    parts = [({"VCPU": 20 + 2 * n}, 4) for n in range(10)] + [({"VCPU": 36}, 5)]
    with pytest.raises(Conflict, match="too complex"):
        fleets.sitting(hosts, conf).decide(gang(*parts))
    assert hosts.instances.sum() == 0


def racked():
    return [
        fleets.plain(f"{rack}-{n}", [rack], VCPU=4)
        for rack, size in (("r0", 5), ("r1", 2), ("r2", 3))
        for n in range(size)
    ]


def racks_of(decision):
    return Counter(choice.host_name[:2] for choice in decision.placements)


def test_packing_takes_the_tightest_rack_that_holds_all(conf):
    assert racks_of(decide(conf, racked(), gang(({"VCPU": 4}, 3), pack_by="rack"))[0]) == {"r2": 3}
    refusal = decide(
        conf, [*racked(), fleets.plain("loose", VCPU=99)], gang(({"VCPU": 4}, 6), pack_by="rack")
    )[0]
    assert refusal.explanation.summary.startswith(
        "No one rack has room for all 6 members: the most in one is 5."
    )
    assert "1 in no aggregate with the key rack" in refusal.explanation.summary


def test_spreading_is_even_while_racks_have_room_and_a_limit_is_hard(conf):
    assert racks_of(decide(conf, racked(), gang(({"VCPU": 4}, 9), spread_by="rack"))[0]) == {
        "r0": 4,
        "r1": 2,
        "r2": 3,
    }
    refusal = decide(conf, racked(), gang(({"VCPU": 4}, 9), spread_by="rack", spread_limit=3))[0]
    assert "Only 8 of 9 fit" in refusal.explanation.summary
    assert "whose rack has 3 of the gang" in refusal.explanation.summary


@pytest.mark.parametrize(
    ("count", "terms", "fits"),
    [
        (1, {}, 20),
        (3, {}, 6),
        (4, {"pack_by": "rack"}, 4),
        (3, {"spread_by": "rack", "spread_limit": 1}, 4),
        (3, {"pack_by": "host"}, 0),
    ],
)
def test_how_many_more_gangs_fit(conf, count, terms, fits):
    hosts = fleets.snapshot(racked())
    hosts.set_catalog(RACKS)
    assert fleets.sitting(hosts, conf).count(gang(({"VCPU": 2}, count), **terms)).fits == fits


def test_hosts_that_differ_only_in_a_filters_limit_are_not_interchangeable(tmp_path):
    conf = load_config(tmp_path, "", "[filter_scheduler]\nenabled_filters = AggregateNumInstancesFilter\n")
    for order in itertools.permutations([("a", ["limited"]), ("b", [])]):
        hosts = fleets.snapshot([fleets.plain(name, among, VCPU=1, PCPU=1) for name, among in order])
        hosts.set_catalog(
            Catalog({"limited": Aggregate("limited", "limited", {"max_instances_per_host": "1"})})
        )
        wanted = gang(({"VCPU": 1}, 1), ({"PCPU": 1}, 1), ({"VCPU": 1, "PCPU": 1}, 1))
        assert [each.host_name for each in fleets.sitting(hosts, conf).decide(wanted).placements] == [
            "b",
            "b",
            "a",
        ]


def test_the_search_also_chooses_among_a_hosts_own_providers(conf):
    cell = (), {"VCPU": (Inventory(10, 10), 0)}
    wanted = gang(*(({"VCPU": size}, count) for size, count in ((5, 1), (4, 2), (3, 1), (2, 2))))
    assert len(decide(conf, [fleets.tree("h", ((), {}), cell, cell)], wanted)[0].placements) == 6


def pool(size, *aggregates):
    return fleets.tree("pool", ([SHARES], {"DISK_GB": (Inventory(size, size), 0)}), aggregates=aggregates)


def test_like_members_are_searched_for_when_they_draw_on_a_shared_provider(conf):
    trees = [
        fleets.plain("borrows", ["r0", "san"], VCPU=99),
        fleets.plain("owns", ["r0"], VCPU=1, DISK_GB=10),
        fleets.plain("far", ["r1", "san"], VCPU=1),
        pool(19, "san"),
    ]
    sizes = {"VCPU": 1, "DISK_GB": 10}
    assert "Only 2 of 3 fit" in decide(conf, trees, gang((sizes, 3)))[0].explanation.summary
    decision, _ = decide(conf, trees, gang((sizes, 2), spread_by="rack", spread_limit=1))
    assert {choice.host_name for choice in decision.placements} == {"owns", "far"}


def test_a_shared_provider_is_counted_once(conf):
    hosts = fleets.snapshot([pool(10, "san"), fleets.plain("h", ["san"], VCPU=1)])
    assert fleets.sitting(hosts, conf).count(gang(({"DISK_GB": 1}, 1))).fits == 10


def test_filters_that_go_host_by_host_have_a_time_limit(conf):
    request = Request(is_server=False, extra_specs={"capabilities:host": "s!= x"})
    with pytest.raises(Invalid, match="ComputeCapabilitiesFilter goes host by host"):
        Sieve(fleets.snapshot(racked()), request, [ComputeCapabilitiesFilter(conf)], patience=-1).narrow()


def test_a_gang_that_is_one_too_large_is_refused_by_counting_however_the_hosts_differ(conf):
    trees = [fleets.plain(f"h{n}", ["r0"], VCPU=40 + n, PGPU=8) for n in range(24)]
    parts = ({"VCPU": 8, "PGPU": 5}, 12), ({"VCPU": 8, "PGPU": 6}, 13)
    assert decide(conf, trees, gang(*parts))[0].explanation.summary.startswith("Only 24 of 25 fit.")
    refusal = decide(conf, trees, gang(({"VCPU": 1}, 1), ({"PGPU": 8}, 30), pack_by="rack"))[0]
    assert "the most in one is 24 of the 30 members.1. members.1: " in refusal.explanation.summary


def test_a_large_gang_of_many_kinds_has_the_steps_to_be_fitted_tightly(conf):
    parts = [({"VCPU": size, "MEMORY_MB": kind}, 50) for size in (6, 4) for kind in (1, 2, 3, 4, 5, 6)]
    trees = [fleets.plain(f"h{n}", VCPU=12, MEMORY_MB=99) for n in range(250)]
    assert len(decide(conf, trees, gang(*parts))[0].placements) == 600
