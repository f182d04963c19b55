import pytest

from tests.harness.api import H100

PROFILES = "/accelerator/v2/device_profiles"


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([], "0.groups: list should have at least 1 item"),
        ([{"trait:CUSTOM_A": "required"}], "a group needs a key such as resources:PGPU"),
        ([{"resources:PGPU": -1}], "groups.0.resources:PGPU: the value must be a whole number"),
        ([{"resources:GPU": 1}], "Did you mean"),
        ([{"resources:VCPU": 1}], "VCPU is not one of"),
        ([{"resources:PGPU": 1, "trait:CUSTOM_A": "yes"}], "'required' or 'forbidden'"),
        ([{"resources:PGPU": 1, "group_policy": "none"}], "a key starts with resources: or trait:"),
        ([{"resources:FPGA": 1, "accel:bitstream_id": "a", "accel:function_id": "b"}], "not both"),
        ([{"resources:PGPU": 2, "accel:closeness": "nvlnk"}], "Did you mean nvlink?"),
        ([{"resources:PGPU": 2, "accel:nics": "numa"}, {"resources:FPGA": 1}], "exactly one class"),
        ([{"resources:PGPU": 2, "resources:CUSTOM_NIC": 3, "accel:nics": "numa"}], "the same number of NICs"),
        ([{"resources:PGPU": 65}], "at most 64 devices"),
        (
            [{"resources:PGPU": 1, f"trait:CUSTOM_{n}": "required"} for n in range(7)],
            "at most 6 sets of traits",
        ),
    ],
)
def test_a_profile_that_can_never_be_met_is_refused(admin, groups, message):
    assert message in admin.refusal(400, "POST", PROFILES, [{"name": "p", "groups": groups}])


def test_a_profile_in_use_cannot_be_deleted(admin, name):
    host = admin.add_host(name, gpus=[H100])
    server = admin.decided(admin.create_server(admin.flavor("gpu", {"resources:PGPU": 1})))
    assert server["id"] in admin.refusal(409, "DELETE", f"{PROFILES}/gpu")
    admin.delete(f"/compute/v2.1/servers/{server['id']}")
    host.confirm()
    admin.delete(f"{PROFILES}/gpu", expect=204)
    body = {"server": {"name": "s", "flavorRef": "gpu", "imageRef": "lease"}}
    assert "There is no device profile gpu" in admin.refusal(400, "POST", "/compute/v2.1/servers", body)


def test_a_profile_with_an_unbound_request_cannot_be_deleted_either(admin):
    [arq] = admin.ask_for({"resources:FPGA": 1})
    profile = admin.get(f"/accelerator/v2/accelerator_requests/{arq}")["device_profile_name"]
    assert arq in admin.refusal(409, "DELETE", f"{PROFILES}?value={profile}")


def test_a_profile_is_shown_by_name_from_version_2_2_with_a_real_null(admin):
    groups = [{"resources: FPGA ": 2, "trait:CUSTOM_A": "forbidden"}]
    made = admin.post(PROFILES, [{"name": "shown", "groups": groups}], expect=201)
    old = {"OpenStack-API-Version": "accelerator 2.1"}
    admin.get(f"{PROFILES}/shown", headers=old, expect=406)
    assert admin.get(f"{PROFILES}/{made['uuid']}", headers=old) == {"device_profile": made}
    assert admin.get(f"{PROFILES}/shown")["device_profile"]["updated_at"] is None
    assert admin.get(f"{PROFILES}?name=shown,absent") == {"device_profiles": [made]}
    for twin in ({"name": "shown"}, {"name": "other", "uuid": made["uuid"]}):
        admin.post(PROFILES, [twin | {"groups": groups}], expect=409)
