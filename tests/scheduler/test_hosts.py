from concurrent.futures import ThreadPoolExecutor

import pytest

from rackwright_common.db import clock
from rackwright_common.reconciler import tasks
from scheduler import liveness
from scheduler.tables import heartbeats
from scheduler.tables import liveness as checks
from tests.harness.waiting import until


@pytest.fixture
def site(start_site):
    return start_site("[DEFAULT]\nservice_down_time = 60\n")


def check_after_silence(site, *, last_check_ago):
    """As if we had listened for an hour, and heard nothing in the last ten minutes."""

    def checked_at():
        with site.runtime.db.read() as conn:
            return conn.scalar(checks.select().with_only_columns(checks.c.checked_at))

    until(checked_at)
    with site.runtime.db.write() as conn:
        then = clock.after(conn, -last_check_ago)
        conn.execute(heartbeats.update().values(seen_at=clock.after(conn, -600)))
        conn.execute(checks.update().values(checked_at=then, listening_since=clock.after(conn, -3600)))
        tasks.wake(conn, liveness.RECONCILER.kind)
    until(lambda: checked_at() > then)


def test_a_silent_host_goes_down_gets_no_work_and_comes_back(site, admin):
    host = admin.add_host("h")
    check_after_silence(site, last_check_ago=10)
    assert "1 down" in admin.refusal(409, "POST", "/placement/schedule", {"resources": {"VCPU": 1}})
    assert host.post("/placement/agent/heartbeat") == {"report_interval": 10}
    until(lambda: admin.host("h")["up"])
    admin.post("/placement/schedule", {"resources": {"VCPU": 1}})
    assert "Down: no heartbeat for 60 s.\nUp: its agent reports again." in admin.story("h")


def test_after_our_own_outage_hosts_get_time_to_report(site, admin):
    admin.add_host("h")
    check_after_silence(site, last_check_ago=600)
    assert admin.host("h")["up"]


def test_long_polls_hold_no_thread_and_end_only_for_the_host_with_work(start_site):
    admin = start_site("[api]\nthreads = 1\n").admin
    busy, idle = admin.add_host("busy"), admin.add_host("idle")
    first = [host.get("/placement/agent/work")["version"] for host in (busy, idle)]
    with ThreadPoolExecutor(4) as pool:
        idle_poll = pool.submit(idle.get, f"/placement/agent/work?after={first[1]}&wait=1")
        polls = [pool.submit(busy.get, f"/placement/agent/work?after={first[0]}&wait=60") for _ in range(3)]
        assert admin.host("busy")["up"]
        admin.create_server(admin.flavor("f"), host="busy")
        assert [poll.result()["version"] for poll in polls] == [busy.desired()["version"]] * 3
        assert polls[0].result()["version"] > first[0]
        assert idle_poll.result()["version"] == first[1]
