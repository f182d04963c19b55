"""What Tempest does not check of ports, groups, allocations, history and the ledger."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.api import ScriptedHost
from tests.harness.waiting import until

V1 = "/baremetal/v1"


@pytest.fixture
def api(shared_site):
    return shared_site.admin


def available(api, resource_class, **fields):
    uuid = api.enrol(None, resource_class=resource_class, **fields)["uuid"]
    api.put(f"{V1}/nodes/{uuid}/states/power", {"target": "power off"})
    api.provision(uuid, "manage", "manageable")
    return api.provision(uuid, "provide", "available")["uuid"]


def offered(api, uuid):
    reply = api.request("GET", f"/placement/resource_providers/{uuid}/inventories", expect="any")
    return {name: each["total"] for name, each in reply.json()["inventories"].items()} if reply.ok else None


def allocate(api, **terms):
    uuid = api.post(f"{V1}/allocations", terms, expect=201)["uuid"]
    return until(lambda: (found := api.get(f"{V1}/allocations/{uuid}"))["state"] != "allocating" and found)


def test_a_node_is_in_the_ledger_exactly_while_it_is_free(api):
    uuid = available(api, "gpu.large")
    path = f"{V1}/nodes/{uuid}"
    api.put(f"{path}/traits/CUSTOM_FAST")
    assert offered(api, uuid) == {"CUSTOM_GPU_LARGE": 1}
    assert api.get(f"/placement/resource_providers/{uuid}/traits")["traits"] == ["CUSTOM_FAST"]
    api.put(f"{path}/maintenance")
    assert offered(api, uuid) is None
    api.delete(f"{path}/maintenance")
    api.patch(path, [{"op": "add", "path": "/resource_class", "value": "small"}])
    assert offered(api, uuid) == {"CUSTOM_SMALL": 1}
    allocation = allocate(api, resource_class="small")
    assert offered(api, uuid) is None
    api.delete(f"{V1}/allocations/{allocation['uuid']}")
    assert offered(api, uuid) == {"CUSTOM_SMALL": 1}
    api.delete(path)
    assert offered(api, uuid) is None


def test_a_machine_that_joins_is_no_longer_free_metal(api):
    uuid = available(api, "joins", extra={"serial_number": "JOINS-1"})
    ScriptedHost(api.url, "joiner", serial="JOINS-1").join(api.join_token())
    assert (offered(api, uuid), api.node(uuid)["provision_state"]) == (None, "active")
    assert api.post(f"{V1}/allocations", {"node": uuid})["uuid"] == api.node(uuid)["instance_uuid"]


def test_racing_allocations_get_a_node_each_and_the_rest_are_told_why(api):
    uuids = {available(api, "race") for _ in range(3)}
    api.enrol(None, resource_class="race")
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda _: allocate(api, resource_class="race"), range(5)))
    assert sorted(filter(None, (each["node_uuid"] for each in results))) == sorted(uuids)
    assert {each["last_error"] for each in results} == {
        None,
        "No node fits: 4 nodes have the resource class race; 1 are not available; 3 already have "
        "an instance.",
    }


@pytest.mark.parametrize("direction", ["asc", "desc"])
def test_sorted_pages_visit_every_node_once_with_ties_and_nulls(api, direction):
    chance = random.Random(direction)
    made = [api.enrol(None, owner=direction, shard=chance.choice([None, "a", "b"])) for _ in range(9)]
    page, seen = (
        {"next": f"{V1}/nodes/detail?owner={direction}&limit=2&sort_key=shard&sort_dir={direction}"},
        [],
    )
    while "next" in page:
        seen += (page := api.get(page["next"]))["nodes"]
    expected = sorted(made, key=lambda node: node["shard"] or "z")
    assert seen == (expected if direction == "asc" else expected[::-1])


def test_history_is_the_nodes_events(api):
    api.enrol("told")
    api.provision("told", "manage", "manageable")
    first = api.get(f"{V1}/nodes/told/history?limit=2")
    entries = first["history"] + api.get(first["next"])["history"]
    assert [entry["event"] for entry in entries] == [event["message"] for event in api.events("told")]
    assert api.get(entries[1]["links"][0]["href"]) == entries[1]


def test_children_groups_and_chassis_hold_on_to_what_they_contain(api):
    chassis = api.post(f"{V1}/chassis", {})["uuid"]
    parent = api.enrol("parent", chassis_uuid=chassis)["uuid"]
    child = api.enrol("child", parent_node="parent")["uuid"]
    assert api.get(f"{V1}/nodes/parent/children")["children"] == [child]
    assert child not in str(api.get(f"{V1}/nodes"))
    assert "own ancestor" in api.refusal(
        400, "PATCH", f"{V1}/nodes/parent", [{"op": "add", "path": "/parent_node", "value": child}]
    )
    assert "parent of child" in api.refusal(409, "DELETE", f"{V1}/nodes/parent")
    assert "still holds parent" in api.refusal(400, "DELETE", f"{V1}/chassis/{chassis}")
    group = api.post(f"{V1}/portgroups", {"node_uuid": parent, "name": "bond0"})["uuid"]
    port = {"address": "52:54:00:00:01:01", "portgroup_uuid": group}
    assert "another node" in api.refusal(400, "POST", f"{V1}/ports", port | {"node_uuid": child})
    api.post(f"{V1}/ports", port | {"node_uuid": parent})
    assert "still holds the ports" in api.refusal(400, "DELETE", f"{V1}/portgroups/bond0")


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "/nodes/x/vifs", None),
        ("GET", "/deploy_templates", None),
        ("PUT", "/nodes/x/states/raid", {}),
        ("POST", "/nodes", {"driver": "ipmi", "raid_interface": "agent"}),
        ("POST", "/nodes", {"driver": "ipmi", "disable_power_off": True}),
    ],
)
def test_what_is_not_built_says_so(api, method, path, body):
    reply = api.request(method, V1 + path, body, expect="any")
    assert (reply.status_code // 100, "not supported" in reply.text) == (4, True)
