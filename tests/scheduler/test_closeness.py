"""The choice of devices and NICs: against trying everything, and through the API."""

import itertools
import random

import pytest

from scheduler import positions
from scheduler.closeness import keys
from scheduler.decisions import DeviceAsk, Gang, Labels, Request
from scheduler.ledger.inventories import Inventory
from scheduler.positions import NIC_CLASS, RDMA_TRAIT, Level, Position
from tests.harness.api import H100, gpu_report
from tests.harness.commands import rackwright
from tests.scheduler import fleets


def random_host(rng, name):
    """Each device is (class, position, traits, used)."""

    def place(address):
        node = rng.choice([0, 0, 1, 1, None])
        bridges = [f"{node}-{rng.randrange(2)}" for _ in range(rng.randint(1, 4))]
        return positions.path_of(address, node, list(itertools.accumulate(bridges)))

    gpus = [f"g{n}" for n in range(rng.randint(2, 7))]
    density, switched = rng.choice([0, 0, 0.3, 0.8]), rng.sample(gpus, rng.choice([0, 0, 2]))
    devices = []
    for number, gpu in enumerate(gpus):
        links = tuple((peer, rng.randint(1, 2)) for peer in gpus[:number] if rng.random() < density)
        position = Position(gpu, place(gpu), "fabric" if gpu in switched else None, links)
        devices.append(("PGPU", position, ["CUSTOM_OLD"] * (rng.random() < 0.15), rng.random() < 0.15))
    for nic in (f"n{n}" for n in range(rng.randint(0, 5))):
        devices.append((NIC_CLASS, Position(nic, place(nic)), [RDMA_TRAIT], rng.random() < 0.15))
    providers = ((traits, {kind: (Inventory(1, 1), int(used))}) for kind, _, traits, used in devices)
    return fleets.tree(name, ((), {}), *providers, positions=(None, *(each[1] for each in devices))), devices


def depth(one, other):
    return sum(
        1
        for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one.path, other.path, strict=False))
    )


def links(one, other):
    direct = dict(one.links).get(other.address) or dict(other.links).get(one.address)
    return direct or int(one.fabric is not None and one.fabric == other.fabric)


def on_the_bus(one, other):
    return max(Level.HOST - depth(one, other), Level.SWITCH)


def level(one, other):
    return Level.NVLINK if links(one, other) else on_the_bus(one, other)


def cost(gpus, nics, free, wishes):
    """None if what is required does not hold. `nics` has one for each of `gpus`, or is empty."""
    pairs, served = list(itertools.combinations(gpus, 2)), list(zip(gpus, nics, strict=False))
    within = wishes.get(keys.CLOSENESS, Level.HOST)
    if any((on_the_bus if within else level)(*pair) > within for pair in pairs):
        return None
    if any(on_the_bus(*pair) > wishes[keys.NICS] for pair in served):
        return None
    left = itertools.combinations([each for each in free if each not in gpus], 2)
    return (
        max((level(*pair) for pair in pairs), default=0),
        sum(level(*pair) for pair in pairs),
        -sum(links(*pair) for pair in pairs),
        sorted((-depth(*pair) for pair in served), reverse=True),
        -sum(depth(*pair) for pair in pairs),
        -sum(Level.HOST - level(*pair) + depth(*pair) for pair in left),
    )


@pytest.mark.slow
def test_the_chosen_set_is_the_best_that_trying_everything_finds(conf):
    rng, outcomes = random.Random(5), []
    for _ in range(600):
        (tree, devices), count = random_host(rng, "h"), rng.randint(1, 4)
        wishes = {
            key: rng.choice([Level.HOST] * 4 + [*values.values()])
            for key, values in keys.VALUES.items()
            if rng.random() < 0.7
        }
        unwanted = frozenset(["CUSTOM_OLD"] * rng.randint(0, 1))
        free, nics = (
            [p for kind, p, _, used in devices if kind == name and not used] for name in ("PGPU", NIC_CLASS)
        )
        usable = [p for _, p, traits, _ in devices if p in free and unwanted.isdisjoint(traits)]
        costs = [
            cost(gpus, paired, free, wishes)
            for gpus in itertools.combinations(usable, count)
            for paired in itertools.permutations(nics, count if keys.NICS in wishes else 0)
        ]
        best = min(filter(None, costs), default=None)

        ask = DeviceAsk(resource_class="PGPU", count=count, traits=Labels(forbidden=unwanted))
        request = keys.applied(Request(devices=[ask], is_server=False), wishes)
        placements = (
            fleets.sitting(fleets.snapshot([tree]), conf).decide(Gang(requests=(request,))).placements
        )
        outcomes.append(bool(placements))
        assert bool(placements) == bool(best), (devices, count, wishes)
        for choice in placements:
            where = dict(zip(tree.uuids, tree.layout.positions, strict=True))
            nic_of = {
                pick.paired_with: where[pick.provider_uuid] for pick in choice.devices if pick.paired_with
            }
            gpus = [pick.provider_uuid for pick in choice.devices if not pick.paired_with]
            chosen = [where[each] for each in gpus], [nic_of[each] for each in gpus if nic_of]
            assert {*chosen[0], *chosen[1]} <= {*usable, *nics}
            assert cost(*chosen, free, wishes) == best, (devices, count, wishes)
    assert 0.3 < sum(outcomes) / len(outcomes) < 0.8


def add_server(admin, name, *, nvlink=False, nics=True):
    """Two NUMA nodes, each with two switches, each with two GPUs and a NIC."""

    def report(slot, switch, **more):
        bridges = [f"pci{switch}", f"port{switch}"]
        facts = {"numa_node": switch // 2, "bridges": bridges, "fabric": "f" if nvlink and not more else None}
        return gpu_report(slot, H100, facts=facts, **more)

    nic = {"type": "NIC", "unit": {"resource_class": NIC_CLASS, "traits": [RDMA_TRAIT]}}
    admin.add_host(name, cpus=64).report(
        *(report(slot, slot % 4) for slot in range(8)), *(report(16 + n, n, **nic) for n in range(4 * nics))
    )


def buses(admin, count, **terms):
    specs = {f"accel:{key}": terms.pop(key) for key in ("closeness", "nics") if key in terms}
    reply = admin.schedule({"PGPU": count}, extra_specs=specs, expect="any", **terms)
    if "placements" not in reply:
        return reply["explanation"]["summary"]
    return " ".join(
        each["address"][5:7] for placement in reply["placements"] for each in placement["devices"]
    )


def test_small_requests_fill_gaps_so_that_large_ones_stay_close(admin):
    add_server(admin, "h")
    assert [buses(admin, count) for count in (1, 2, 1, 4)] == ["10", "11 15", "14", "12 13 16 17"]


def test_a_refusal_says_how_close_the_best_host_came(admin):
    add_server(admin, "h")
    assert (
        "without 4 free PGPU under one PCIe switch (the most on one is 2; the closest 4 are on one NUMA node)"
        in buses(admin, 4, closeness="switch")
    )
    assert "each with a NIC under one PCIe switch (the most on one is 1;" in buses(
        admin, 2, closeness="switch", nics="switch"
    )
    assert "no host reports links" in buses(admin, 2, closeness="nvlink")
    assert "does not ask for" not in buses(admin, 8, nics="nearest", required_traits=[RDMA_TRAIT])
    assert buses(admin, 2, closeness="numa", nics="switch") == "10 11 20 21"


def test_the_host_with_the_closest_free_set_wins_and_a_gang_keeps_what_is_required(admin):
    add_server(admin, "plain"), add_server(admin, "linked", nvlink=True)
    assert [admin.hosts_for({"PGPU": 4}, dry_run=True) for _ in range(4)] == [["linked"]] * 4
    gang = admin.schedule({"PGPU": 4}, count=4, extra_specs={"accel:closeness": "numa"})["placements"]
    nodes = [{int(each["address"][5:7], 16) % 4 // 2 for each in member["devices"]} for member in gang]
    assert sorted(map(len, nodes)) == [1] * 4


@pytest.mark.parametrize("through", ["profile", "flavor"])
def test_eight_gpus_and_their_nics_are_bound_together_or_not_at_all(admin, through):
    add_server(admin, "bare", nics=False), add_server(admin, "h")
    asks = {"resources:PGPU": "8", "resources:CUSTOM_NIC": "4", "accel:nics": "nearest"}
    flavor = admin.flavor("f", asks) if through == "profile" else admin.flavor("f", specs=asks)
    first, second = (admin.decided(admin.create_server(flavor))["id"] for _ in range(2))
    assert [(arq["state"], arq["hostname"]) for arq in admin.arqs(first)] == [("Bound", "h")] * 12
    assert (admin.server(second)["status"], admin.arqs(second), admin.free("bare", "PGPU")) == (
        "ERROR",
        [],
        8,
    )


def test_the_command_shows_each_gpu_with_its_nic(site, admin):
    add_server(admin, "h"), admin.add_host("other")
    words = ["schedule", "PGPU=2", "--host", "h", "--property", "accel:nics=switch", "--state-dir"]
    printed = rackwright(*words, site.state_dir).stdout
    assert "Devices of 1: 0000:10:00.0 + 0000:20:00.0, 0000:11:00.0 + 0000:21:00.0" in printed
    assert "nearest miss" not in printed
