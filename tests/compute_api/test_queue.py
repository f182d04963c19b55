"""Waiting for room, gangs, and leases that expire."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.compute_api.clouds import COMPUTE, HOST, SERVERS
from tests.harness.commands import rackwright

pytestmark = pytest.mark.slow

WAIT = {"wait": "1h"}


@pytest.fixture
def admin(cloud):
    cloud.admin.flavor("one", {"resources:PGPU": "1"}, vcpus=1)
    cloud.admin.flavor("two", {"resources:PGPU": "2"}, vcpus=1)
    return cloud.admin


def test_requests_wait_by_priority_and_then_by_age_with_a_reason_and_a_deadline(cloud, admin):
    cloud.add("h", gpus=1)
    holder = cloud.build("one")
    asks = {"low": -1, "early": 0, "late": 0, "urgent": 5}
    ids = {
        name: cloud.queued(cloud.ask("one", name=name, hints=WAIT | {"priority": rank}))["id"]
        for name, rank in asks.items()
    }
    assert admin.server(ids["low"])["fault"]["message"].startswith(
        "Waiting for room. No host fits. Ruled out: 1 "
    )
    listed = rackwright("queue", "--state-dir", cloud.site.state_dir).stdout.splitlines()[1:]
    assert [line.split()[1] for line in listed] == ["urgent", "early", "late", "low"]
    for name in ("urgent", "early"):
        cloud.delete(holder)
        holder = cloud.reach(ids[name], "ACTIVE")["id"]
    cloud.run_out_of_time(ids["late"])
    assert admin.server(ids["late"])["fault"]["message"].startswith("It waited 1h for room. No host fits.")


def test_a_big_gang_is_not_starved_by_small_requests(cloud, admin):
    cloud.add("a", gpus=2), cloud.add("b", gpus=2)
    small = [cloud.build("one") for _ in range(4)]
    gang = cloud.queued(cloud.ask("two", min_count=2, hints=WAIT))["id"]
    for server in small[:-1]:
        cloud.delete(server)
        assert "kept for" in admin.decided(cloud.ask("one"))["fault"]["message"]
        cloud.queued(cloud.ask("one", hints=WAIT))
    cloud.delete(small[-1])
    cloud.reach(gang, "ACTIVE")
    assert sorted(each[HOST] for each in cloud.servers(status="ACTIVE")) == ["a", "b"]


def test_one_project_cannot_have_the_whole_site_kept(cloud, admin):
    for name in "abc":
        cloud.add(name, gpus=2), cloud.build("one", host=name)
    for _ in range(3):
        cloud.queued(cloud.ask("two", hints=WAIT))
    assert [each["hosts_kept"] for each in admin.get(f"{COMPUTE}/queue")["queue"]] == [1, 1, 0]
    cloud.build("one", user=cloud.site.add_user("ada", "member", "lab"))


def test_a_request_that_can_never_fit_keeps_nothing_from_others(cloud, admin):
    cloud.add("h", gpus=1)
    waiting = cloud.queued(cloud.ask("two", hints=WAIT))["id"]
    cloud.build("one"), cloud.add("new", gpus=2)
    assert cloud.reach(waiting, "ACTIVE")[HOST] == "new"


@pytest.mark.parametrize("guest", [False, True])
def test_min_count_is_all_or_nothing_and_max_count_takes_what_fits(cloud, admin, guest):
    cloud.add("h", gpus=3)
    cloud.reach(cloud.ask("one", name="all", min_count=4, guest=guest), "ERROR")
    assert ([each["status"] for each in cloud.servers()], cloud.used("PGPU")) == (["ERROR"] * 4, {})
    cloud.build("one", name="some", min_count=2, max_count=5, guest=guest)
    assert [(each["name"], each["status"]) for each in cloud.servers(name="some")] == [
        (f"some-{n}", "ACTIVE") for n in (3, 2, 1)
    ]


@pytest.mark.parametrize(
    ("policy", "most", "outcome"),
    [("anti-affinity", 1, (3, 3)), ("anti-affinity", 3, (3, 3)), ("affinity", 1, (4, 1))],
)
def test_parallel_and_multiple_creates_keep_their_groups_rule(cloud, admin, policy, most, outcome):
    for name in "abc":
        cloud.add(name, gpus=4)
    group = admin.post(f"{COMPUTE}/os-server-groups", {"server_group": {"name": "g", "policy": policy}})[
        "server_group"
    ]["id"]
    with ThreadPoolExecutor(6) as pool:
        list(
            map(
                admin.decided,
                pool.map(lambda _: cloud.ask("one", hints={"group": group}, max_count=most), range(6)),
            )
        )
    placed = [each[HOST] for each in cloud.servers(status="BUILD")]
    assert (len(placed), len(set(placed))) == outcome


def test_a_lease_expires_unless_it_is_renewed(cloud, admin):
    cloud.add("h", gpus=1)
    lease = cloud.build("one", hints={"expires": "10m"})
    before = admin.get(f"{SERVERS}/{lease}/explanation")["expires_at"]
    assert "job expires at" in rackwright("renew", "job", "2h", "--state-dir", cloud.site.state_dir).stdout
    assert cloud.hosts["h"].link.desired()["workloads"][0]["expires_at"] > before
    cloud.run_out_of_time(lease, "expires_at")
    cloud.work_until(lambda: admin.is_gone(lease))
    assert ("The lease has expired." in admin.story(lease), cloud.used("PGPU")) == (True, {})


def test_terms_that_make_no_sense_are_refused(cloud, admin):
    ada = cloud.site.add_user("ada", "member", "lab")
    assert "give a time such as" in cloud.ask("one", hints={"wait": "soon"}, expect=400)
    assert "at most 7d" in cloud.ask("one", hints={"wait": "8d"}, expect=400)
    assert "only a lease can expire" in cloud.ask("one", guest=True, hints={"expires": 60}, expect=400)
    assert "priority" in cloud.ask("one", user=ada, hints={"priority": 1}, expect=403)
