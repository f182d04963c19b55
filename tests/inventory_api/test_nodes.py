import pytest

from inventory_api.signals import mac_address

NODES = "/baremetal/v1/nodes"


@pytest.fixture
def api(shared_site):
    return shared_site.admin


def test_a_node_is_enrolled_found_by_name_or_uuid_changed_and_deleted(api):
    node = api.enrol("a", extra={"rack": "r1"})
    assert (node["provision_state"], node) == ("enroll", api.node(node["uuid"].upper()))
    patch = [{"op": "replace", "path": "/name", "value": "b"}, {"op": "remove", "path": "/extra/rack"}]
    api.patch(f"{NODES}/a", patch)
    assert api.get(f"{NODES}/b?fields=extra").keys() == {"extra", "links"}
    assert api.node("b")["extra"] == {}
    api.post("/baremetal/v1/ports", {"node_ident": "b", "address": "5254.0000.00AA"})
    api.delete(f"{NODES}/b")
    assert api.get("/baremetal/v1/ports?address=52:54:00:00:00:aa")["ports"] == []
    assert "Changed extra, name." in api.story("b")


def test_names_and_macs_are_unique(api):
    api.enrol("one"), api.enrol("One")
    assert "named one" in api.refusal(409, "POST", NODES, {"name": "one", "driver": "fake-hardware"})
    api.patch(f"{NODES}/One", [{"op": "add", "path": "/name", "value": "one"}], expect=409)
    api.post("/baremetal/v1/ports", {"node_ident": "one", "address": "52:54:00:00:00:01"})
    api.post("/baremetal/v1/ports", {"node_ident": "One", "address": "52-54-00-00-00-01"}, expect=409)


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        ({"op": "replace", "path": "/provision_state", "value": "active"}, "cannot be changed"),
        ({"op": "remove", "path": "/extra/absent"}, "nothing at this path"),
        ({"op": "remove", "path": "/driver"}, "driver: this field is required"),
        ({"op": "add", "path": "/driver", "value": "agent_ssh"}, "Use ipmi with VirtualBMC"),
        ({"op": "add", "path": "/name", "value": "has space"}, "name: a name is 1 to 255"),
    ],
)
def test_a_bad_patch_changes_nothing(api, operation, message):
    node = api.enrol(None)
    good = {"op": "add", "path": "/extra/a", "value": 1}
    assert message in api.refusal(400, "PATCH", f"{NODES}/{node['uuid']}", [good, operation])
    assert api.node(node["uuid"]) == node


def test_old_versions_see_the_states_that_they_knew(api):
    old = {"OpenStack-API-Version": "baremetal 1.1"}
    node = api.post(NODES, {"driver": "fake-hardware"}, headers=old)
    assert (node["provision_state"], api.node(node["uuid"])["provision_state"]) == (None, "available")
    api.await_callback("waits", "52:54:00:00:00:02")
    assert api.get(f"{NODES}/waits", headers=old)["provision_state"] == "inspecting"


def test_a_verb_in_the_wrong_state_says_which_states_would_do(api):
    api.enrol("new")
    path = f"{NODES}/new/states/provision"
    assert "is in state 'enroll', and provide needs 'manageable'" in api.refusal(
        400, "PUT", path, {"target": "provide"}
    )
    assert "rescue is not supported" in api.refusal(400, "PUT", path, {"target": "rescue"})


def test_the_fake_inspect_interface_finishes_at_once(api):
    api.post(NODES, {"name": "fake", "driver": "fake-hardware"})
    api.provision("fake", "manage", "manageable")
    assert api.provision("fake", "inspect", "manageable")["inspection_finished_at"]


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("52:54:00:AA:bb:01", "52:54:00:aa:bb:01"),
        ("01-52-54-00-aa-bb-01", "52:54:00:aa:bb:01"),
        (" 525400aabb01\n", "52:54:00:aa:bb:01"),
        ("00:00:00:00:00:00", None),
        ("20:00:00:25:b5:00:00:0f", None),
        (None, None),
    ],
)
def test_mac_spellings(text, canonical):
    assert mac_address(text) == canonical
