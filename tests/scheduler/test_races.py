"""Three scheduler processes and 32 clients, with too little capacity."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import servers
from tests.harness.api import User
from tests.harness.commands import rackwright
from tests.harness.site import write_config

HOSTS, CLIENTS, GPUS, CPUS = 24, 32, 4, 16
GROUPS = [f"g{number}" for number in range(3)]


def random_request(rng):
    return rng.choice(
        [
            {"resources": {"VCPU": rng.randint(1, 3)}},
            {"resources": {"VCPU": 1, "PGPU": rng.randint(1, 2)}},
            {"resources": {"VCPU": 1}, "count": rng.randint(1, 3), "hints": {"group": rng.choice(GROUPS)}},
            {"resources": {"VCPU": 2, "PGPU": 1}, "count": rng.randint(2, 5)},
            {"members": [{"resources": {"VCPU": 3}}, {"resources": {"VCPU": 1, "PGPU": 1}, "count": 2}]},
        ]
    )


@pytest.mark.real
@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_nothing_is_overcommitted_broken_partial_or_refused_while_room_remains(kind, tmp_path, spawn):
    with servers.database(kind, tmp_path) as url:
        config = write_config(tmp_path, url, "[DEFAULT]\nauth_strategy = noauth2\n")
        rackwright("db", "upgrade", "--config-file", config)
        services = [
            spawn("service", "scheduler", "--config-file", config, "--listen", "127.0.0.1:0")
            for _ in range(3)
        ]
        race([User(service.url, "admin") for service in services])
        for service in services:
            service.stop()


def race(apis):
    api, totals = apis[0], {}
    for number in range(HOSTS):
        totals[root := api.add_provider(f"h{number}", {"VCPU": CPUS}, root="")] = CPUS
        for gpu in range(GPUS):
            totals[api.add_provider(f"h{number}-{gpu}", {"PGPU": 1}, root="", parent_provider_uuid=root)] = 1
    for name in GROUPS:
        api.post("/groups", {"name": name, "policy": "anti-affinity"})

    def client(number):
        rng = random.Random(number)
        bodies = [*(random_request(rng) for _ in range(12)), *[{"resources": {"VCPU": 1}}] * 4]
        return [(body, rng.choice(apis).request("POST", "/schedule", body, expect="any")) for body in bodies]

    with ThreadPoolExecutor(CLIENTS) as pool:
        outcomes = [each for replies in pool.map(client, range(CLIENTS)) for each in replies]
    assert Counter(reply.status_code for _, reply in outcomes).keys() == {200, 409}
    promised, grouped = {}, Counter()
    for body, reply in outcomes:
        if reply.ok:
            placements = reply.json()["placements"]
            assert len(placements) == sum(member.get("count", 1) for member in body.get("members", [body]))
            grouped.update((body["hints"]["group"], each["host"]) for each in placements if "hints" in body)
            promised |= {
                (p, each["consumer_uuid"]): held["resources"]
                for each in placements
                for p, held in each["allocations"].items()
            }
        else:  # Nothing was released, so what fits now would have fitted then.
            api.post("/schedule", body | {"dry_run": True}, expect=409)
    assert set(grouped.values()) == {1}
    stored = {}
    for provider, total in totals.items():
        held = api.get(f"/resource_providers/{provider}/allocations")["allocations"]
        stored |= {(provider, consumer): each["resources"] for consumer, each in held.items()}
        used = sum(sum(each["resources"].values()) for each in held.values())
        assert used == sum(api.get(f"/resource_providers/{provider}/usages")["usages"].values()) <= total
        assert total == 1 or used == CPUS
    assert stored == promised
