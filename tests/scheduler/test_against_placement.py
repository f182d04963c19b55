"""Seeded fleets and queries, put to a real Placement and to us. The answers must be the same."""

import random
import uuid
from collections import Counter
from contextlib import closing

import pytest

from scheduler.candidates.finding import MAX_WITH_MAPPINGS
from tests.harness.api import User
from tests.harness.placement import placement
from tests.harness.site import Site

pytestmark = pytest.mark.real
TRAITS = ["HW_NUMA_ROOT", "STORAGE_DISK_SSD", "CUSTOM_A", "CUSTOM_B"]
AGGREGATES = [str(uuid.UUID(int=number)) for number in (1, 2, 3)]
SIZES = {"VCPU": 4, "MEMORY_MB": 8, "DISK_GB": 8, "VGPU": 2, "CUSTOM_VF": 3}


def inventory(rng, name):
    total = rng.randint(1, 3) * SIZES[name]
    terms = {"reserved": 1, "allocation_ratio": 1.5, "max_unit": SIZES[name], "min_unit": 2, "step_size": 2}
    return {"total": total} | {key: value for key, value in terms.items() if rng.random() < 0.15}


def random_fleet(rng, nested, sharing):
    fleet = []

    def add(classes, parent=None, traits=(), least_aggregates=0):
        fleet.append(
            {
                "name": f"p{len(fleet)}",
                "uuid": str(uuid.UUID(int=rng.getrandbits(128))),
                "parent_provider_uuid": parent,
                "inventories": {name: inventory(rng, name) for name in classes if rng.random() < 0.85},
                "traits": [*traits, *rng.sample(TRAITS, rng.randint(0, 3))],
                "aggregates": rng.sample(AGGREGATES, rng.randint(least_aggregates, 1 if parent else 2)),
            }
        )
        return fleet[-1]["uuid"]

    for _ in range(6 if nested else 12):
        root = add(["VCPU", "MEMORY_MB", "DISK_GB"] if nested else SIZES)
        for _ in range(rng.randint(0, 2) * nested):
            child = add(rng.choice([["VCPU", "MEMORY_MB"], ["VGPU"]]), root)
            for _ in range(rng.randint(0, 2)):
                add([rng.choice(["VGPU", "CUSTOM_VF"])], child)
    for _ in range(2 * sharing):
        add(["DISK_GB"], traits=["MISC_SHARES_VIA_AGGREGATE"], least_aggregates=1)
    return fleet


def load(rng, apis, fleet):
    for api in apis:
        for name in ("traits/CUSTOM_A", "traits/CUSTOM_B", "resource_classes/CUSTOM_VF"):
            api.put(f"/{name}")
        for provider in fleet:
            api.add_provider(root="", **provider)
    for provider in (each for each in fleet * 2 if each["inventories"]):
        held = {
            provider["uuid"]: {"resources": {rng.choice(list(provider["inventories"])): rng.randint(1, 4)}}
        }
        body = {
            "allocations": held,
            "project_id": "p",
            "user_id": "u",
            "consumer_generation": None,
            "consumer_type": "JOB",
        }
        path = f"/allocations/{uuid.UUID(int=rng.getrandbits(128))}"
        assert len({api.request("PUT", path, body, expect="any").status_code for api in apis}) == 1


def random_group(rng, fleet, minor, classes):
    group = [("resources", ",".join(f"{name}:{rng.randint(1, SIZES[name])}" for name in classes))]
    first, second, third = rng.sample(TRAITS, 3)
    one, other = rng.sample(AGGREGATES, 2)
    choices = [
        (17, "required", first),
        (22, "required", f"!{second}"),
        (39, "required", f"in:{first},{third}"),
        (21, "member_of", rng.choice([one, f"in:{one},{other}"])),
        (32, "member_of", f"!{other}"),
        (31, "in_tree", rng.choice(fleet)["uuid"]),
    ]
    return group + [(key, value) for since, key, value in choices if minor >= since and rng.random() < 0.13]


def random_query(rng, fleet, minor):
    """It keeps clear of three mistakes of Placement's, which docs/placement.md lists."""
    suffixes = [str(number) for number in range(1, rng.choice([0, 0, 1, 2, 2, 3]) + 1) if minor >= 25]
    query, plain = (
        [],
        rng.sample(list(SIZES), rng.randint(1, 3)) if not suffixes or rng.random() < 0.6 else [],
    )
    if plain:
        query += random_group(
            rng, fleet, minor, [*plain, "VCPU"] if suffixes and plain == ["DISK_GB"] else plain
        )
    policy = rng.choice(["none", "isolate"])
    for suffix in suffixes:
        classes = [name for name in SIZES if policy == "none" or name not in [*plain, "VCPU"]]
        query += [
            (key + suffix, value) for key, value in random_group(rng, fleet, minor, [rng.choice(classes)])
        ]
    if minor >= 36 and suffixes and rng.random() < 0.4:
        anchors = [("required_TOP", rng.choice(TRAITS))] * (len(suffixes) == 1 or rng.random() < 0.5)
        query += [*anchors, ("same_subtree", ",".join(suffixes[:2] + ["_TOP"] * len(anchors)))]
    if minor >= 35 and rng.random() < 0.15:
        query.append(("root_required", rng.choice(["", "!"]) + rng.choice(TRAITS)))
    return query + [("group_policy", policy)] * bool(suffixes)


def canonical(value):
    """Comparable whatever the order of its lists."""
    if isinstance(value, dict):
        return sorted((key, canonical(each)) for key, each in value.items())
    return sorted(map(canonical, value), key=str) if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("seed", "nested", "sharing"),
    [(1, False, False), (2, False, True), (3, True, False), (4, True, True), (5, True, True)],
)
def test_candidates_and_provider_lists_are_the_same(tmp_path, seed, nested, sharing):
    rng, sizes = random.Random(seed), Counter()
    fleet = random_fleet(rng, nested, sharing)
    with (
        placement(tmp_path / "peer", f"sqlite:///{tmp_path}/peer.db") as (peer, _),
        closing(Site(tmp_path, "")) as site,
    ):
        apis = User(peer.url, peer.token), User(f"{site.url}/placement", site.admin.token)
        load(rng, apis, fleet)
        for _ in range(300):
            minor = rng.choice([10, 12, 17, 25, 28, 29, 34, 36, 39, 39, 39, 39])
            query, headers = (
                random_query(rng, fleet, minor),
                {"OpenStack-API-Version": f"placement 1.{minor}"},
            )
            theirs, ours = (api.get("/allocation_candidates", params=query, headers=headers) for api in apis)
            distinct = [
                {str(canonical(each["allocations"])) for each in a["allocation_requests"]}
                for a in (theirs, ours)
            ]
            assert distinct[0] == distinct[1], (minor, query)
            assert canonical(theirs["provider_summaries"]) == canonical(ours["provider_summaries"]), (
                minor,
                query,
            )
            if len(theirs["allocation_requests"]) <= MAX_WITH_MAPPINGS:
                assert canonical(theirs) == canonical(ours), (minor, query)
            if minor >= 16:
                limited = apis[1].get(
                    "/allocation_candidates", params=[*query, ("limit", 9999)], headers=headers
                )
                assert sorted(
                    str(canonical(each["allocations"])) for each in limited["allocation_requests"]
                ) == sorted(distinct[0])
            sizes[bool(distinct[0])] += 1
        for _ in range(60):
            query = random_group(rng, fleet, 39, rng.sample(list(SIZES), 1))
            theirs, ours = (
                {
                    each["uuid"]: each["generation"]
                    for each in api.get("/resource_providers", params=query)["resource_providers"]
                }
                for api in apis
            )
            assert theirs == ours, query
    assert min(sizes[True], sizes[False]) > 40
