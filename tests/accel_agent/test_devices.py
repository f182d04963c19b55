import pytest

from tests.harness.api import H100, L4, gpu_report

PROFILES = "/accelerator/v2/device_profiles"


def devices(admin):
    return [(each["model"], each["status"]) for each in admin.get("/accelerator/v2/devices")["devices"]]


def test_a_report_that_changes_nothing_writes_nothing(admin):
    host = admin.add_host("h", gpus=[H100, L4])
    paths = ("/placement/resource_providers", "/accelerator/v2/devices", "/identity/events")
    before = [admin.get(path) for path in paths]
    host.report_gpus([H100, L4])
    assert [admin.get(path) for path in paths] == before
    root, first, _ = before[0]["resource_providers"]
    assert (first["name"], first["parent_provider_uuid"]) == ("h_0000:10:00.0", root["uuid"])
    assert admin.get(f"/placement/resource_providers/{first['uuid']}/traits")["traits"] == [
        "CUSTOM_NVIDIA_2330",
        "OWNER_CYBORG",
    ]


def test_a_device_that_vanishes_is_withheld_and_kept_until_it_returns(admin):
    host = admin.add_host("h", gpus=[H100, H100])
    server = admin.decided(admin.create_server(admin.flavor("gpu", {"resources:PGPU": "1"})))
    host.report_gpus([])
    assert (devices(admin), admin.free("h", "PGPU")) == ([("10de:2330", "missing")] * 2, 0)
    assert f"is missing and is no longer offered. The server {server['id']} holds it." in admin.story("h")
    assert len(admin.get("/accelerator/v2/accelerator_requests")["arqs"]) == 1
    host.report_gpus([H100, H100])
    assert (devices(admin), admin.free("h", "PGPU")) == ([("10de:2330", "enabled")] * 2, 1)


def test_a_swapped_card_replaces_a_free_device_but_not_a_held_one(admin):
    host = admin.add_host("h", gpus=[H100, H100])
    admin.decided(admin.create_server(admin.flavor("gpu", {"resources:PGPU": "1"})))
    host.report_gpus([L4, L4])
    assert devices(admin) == [("10de:2330", "missing"), ("10de:27b8", "enabled")]


def test_a_host_cannot_pass_cpus_or_standard_traits_off_as_a_device(admin):
    host = admin.add_host("h")
    for lie in ({"resource_class": "VCPU"}, {"traits": ["HW_CPU_X86_AVX2"]}):
        host.put("/accelerator/v2/agent/devices", {"devices": [gpu_report(0, H100) | lie]}, expect=400)
    assert devices(admin) == []


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([], "0.groups: list should have at least 1 item"),
        ([{"trait:CUSTOM_A": "required"}], "a group needs a key such as resources:PGPU"),
        ([{"resources:PGPU": -1}], "groups.0.resources:PGPU: the value must be a whole number"),
        ([{"resources:GPU": 1}], "Did you mean"),
        ([{"resources:VCPU": 1}], "VCPU is not one of"),
        ([{"resources:PGPU": 1, "trait:CUSTOM_A": "yes"}], "'required' or 'forbidden'"),
        ([{"resources:PGPU": 1, "accel:bitstream_id": "x"}], "only resources: and trait: keys"),
        ([{"resources:PGPU": 65}], "at most 64 devices"),
        (
            [{"resources:PGPU": 1, f"trait:CUSTOM_{n}": "required"} for n in range(7)],
            "at most 6 sets of traits",
        ),
    ],
)
def test_a_profile_that_can_never_be_met_is_refused(shared_site, groups, message):
    assert message in shared_site.admin.refusal(400, "POST", PROFILES, [{"name": "p", "groups": groups}])


def test_a_profile_in_use_cannot_be_deleted(admin):
    host = admin.add_host("h", gpus=[H100])
    server = admin.decided(admin.create_server(admin.flavor("gpu", {"resources:PGPU": 1})))
    assert server["id"] in admin.refusal(409, "DELETE", f"{PROFILES}/gpu")
    admin.delete(f"/compute/v2.1/servers/{server['id']}")
    host.confirm()
    admin.delete(f"{PROFILES}/gpu", expect=204)
    body = {"server": {"name": "s", "flavorRef": "gpu", "imageRef": "lease"}}
    assert "There is no device profile gpu" in admin.refusal(400, "POST", "/compute/v2.1/servers", body)


def test_a_host_cannot_pile_up_devices_over_many_reports(admin, monkeypatch):
    monkeypatch.setattr("accel_agent.devices.MAX_PER_HOST", 3)
    admin.add_host("h", gpus=[H100, H100]).report_gpus([None, None, L4, L4], expect=409)
    assert devices(admin) == [("10de:2330", "enabled")] * 2
