import socket

AGGREGATES = "/compute/v2.1/os-aggregates"


def act(admin, aggregate, expect=200, **action):
    return admin.post(f"{AGGREGATES}/{aggregate}/action", action, expect=expect)


def test_an_aggregates_metadata_makes_and_unmakes_a_zone(admin):
    admin.add_host("h"), admin.add_host("other")
    rack = admin.aggregate("rack")
    admin.put_in_aggregate(rack, "h")
    changed = act(admin, rack, set_metadata={"metadata": {"availability_zone": "east", "switch": 7}})[
        "aggregate"
    ]
    assert (changed["hosts"], changed["metadata"]) == (["h"], {"availability_zone": "east", "switch": "7"})
    zones = admin.get("/compute/v2.1/os-availability-zone/detail")["availabilityZoneInfo"]
    assert {zone["zoneName"]: list(zone["hosts"]) for zone in zones} == {
        "east": ["h"],
        "nova": ["other"],
        "internal": [socket.gethostname()],
    }
    ask = {"resources": {"VCPU": 1}, "availability_zone": "east", "dry_run": True}
    assert admin.post("/placement/schedule", ask)["placements"][0]["host"] == "h"
    act(admin, rack, set_metadata={"metadata": {"availability_zone": None}})
    admin.post("/placement/schedule", ask, expect=409)
    assert "still has hosts" in admin.refusal(400, "DELETE", f"{AGGREGATES}/{rack}")
    act(admin, rack, remove_host={"host": "h"})
    admin.delete(f"{AGGREGATES}/{rack}")


def test_a_host_is_in_many_aggregates_but_one_zone(admin):
    admin.add_host("h", zone="east")
    admin.put_in_aggregate(admin.aggregate("also-east", "east"), "h")
    admin.put_in_aggregate(plain := admin.aggregate("plain"), "h")
    assert "has it in zone east" in str(
        admin.put_in_aggregate(admin.aggregate("west", "west"), "h", expect=409)
    )
    admin.put(f"{AGGREGATES}/{plain}", {"aggregate": {"availability_zone": "west"}}, expect=409)
    admin.put_in_aggregate(plain, "h", expect=409)
    assert admin.host("h")["availability_zone"] == "east"


def test_no_edit_moves_servers_across_zones(admin):
    admin.add_host("h")
    admin.put_in_aggregate(east := admin.aggregate("east", "east"), "h")
    admin.decided(admin.create_server(admin.flavor("f")))
    assert "from zone east to nova" in str(act(admin, east, 409, remove_host={"host": "h"}))
    assert "from zone east to west" in str(
        act(admin, east, 409, set_metadata={"metadata": {"availability_zone": "west"}})
    )
    assert (
        admin.put(f"{AGGREGATES}/{east}", {"aggregate": {"name": "renamed"}})["aggregate"][
            "availability_zone"
        ]
        == "east"
    )
