import pytest

FLAVORS = "/compute/v2.1/flavors"


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("resources:VCPUS", "1", "Did you mean VCPU?"),
        ("resources:VCPU", "two", "extra_specs.resources:VCPU: the value must be a whole number"),
        ("pci_passthrough:alias", "a100:1", "resources:PGPU"),
        ("PGPU", "1", "resources:PGPU"),
        ("resources1:PGPU", "1", "without a group suffix"),
        ("trait:HW_CPU_X86_AVX3", "required", "Did you mean"),
        ("accel:device_profiles", "p", "Did you mean accel:device_profile?"),
        (
            "aggregate_instance_extra_specs:speed",
            ">= fast",
            "extra_specs.aggregate_instance_extra_specs:speed: >= needs a number",
        ),
    ],
)
def test_an_extra_spec_that_would_be_ignored_is_refused(shared_site, request, key, value, message):
    admin = shared_site.admin
    path = f"{FLAVORS}/{admin.flavor('f' + str(request.node.callspec.indices['key']))}/os-extra_specs"
    assert message in admin.refusal(400, "POST", path, {"extra_specs": {"note": "kept?", key: value}})
    assert admin.get(path) == {"extra_specs": {}}


def test_a_private_flavor_is_for_admins(site, admin):
    admin.post(
        FLAVORS,
        {
            "flavor": {
                "id": "p",
                "name": "p",
                "vcpus": 1,
                "ram": 1,
                "disk": 0,
                "os-flavor-access:is_public": False,
            }
        },
    )
    ada = site.add_user("ada", "member", "lab")
    assert [len(user.get(f"{FLAVORS}?is_public=None")["flavors"]) for user in (admin, ada)] == [1, 0]
    ada.get(f"{FLAVORS}/p", expect=404)
    ada.post(
        "/compute/v2.1/servers", {"server": {"name": "s", "flavorRef": "p", "imageRef": "lease"}}, expect=400
    )


def test_a_server_keeps_the_flavor_that_it_was_made_with(admin):
    server = admin.create_server(admin.flavor("f", specs={"a/b": "c"}))
    admin.delete(f"{FLAVORS}/f/os-extra_specs/a/b")
    admin.delete(f"{FLAVORS}/f", expect=202)
    assert admin.server(server)["flavor"]["extra_specs"] == {"a/b": "c"}
    old = admin.get(f"/compute/v2.1/servers/{server}", headers={"OpenStack-API-Version": "compute 2.46"})
    assert old["server"]["flavor"]["id"] == "f"
