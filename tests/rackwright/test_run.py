"""rackwright run, with the real agent."""

import os
import signal

import psutil
import pytest

from tests.harness.commands import environment, rackwright
from tests.harness.site import PASSWORD
from tests.harness.waiting import until
from tests.rackwright.test_agent import joined

pytestmark = pytest.mark.slow

LEAVES_A_CHILD = "setsid sleep 600 & echo pids $$ $!; wait"


@pytest.fixture
def database_url():
    return ""


@pytest.fixture
def run(site):
    return "run", "--agent-dir", joined(site).state_dir, "--state-dir", site.state_dir


def leases(admin):
    return admin.get("/compute/v2.1/servers/detail?all_tenants=1")["servers"]


def test_a_member_runs_a_command_with_its_gpus_and_gets_its_output_and_status(site, admin, run):
    site.add_user("ada", "member", "lab")
    own = environment(
        OS_AUTH_URL=f"{site.url}/identity", OS_USERNAME="ada", OS_PASSWORD=PASSWORD, OS_PROJECT_NAME="lab"
    )
    script = 'echo "$RACKWRIGHT_DEVICES $(cat) $1"; exit 7'
    done = rackwright(
        *run[:3], "--gpus", 2, "--", "sh", "-c", script, "sh", "--gpus $x", env=own, input="in", expect=7
    )
    assert (done.stdout, done.stderr) == ("0000:12:00.0,0000:92:00.0 in --gpus $x\n", "")
    until(lambda: admin.free("h", "PGPU") == 2)
    assert [each["user"] for each in admin.get("/compute/v2.1/usage")["usage"]] == ["ada"]
    assert "no command absent" in rackwright(*run, "absent", expect=127).stderr
    assert "without 3 free PGPU" in rackwright(*run, "--gpus", 3, "true", expect=1).stderr
    until(lambda: not leases(admin))


def test_it_waits_its_turn_and_an_interrupt_leaves_the_queue(admin, run, spawn):
    holder = admin.built(admin.create_server(admin.flavor("all", {"resources:PGPU": 2})))["id"]
    impatient, patient = (spawn(*run, "--gpus", 1, "echo", "started") for _ in range(2))
    impatient.says("Waiting for room"), patient.says("Waiting for room")
    impatient.process.send_signal(signal.SIGINT)
    assert (impatient.process.wait(60), len(leases(admin))) == (130, 2)
    admin.delete(f"/compute/v2.1/servers/{holder}")
    assert (patient.process.wait(60), "started" in patient.output) == (0, True)


@pytest.mark.parametrize("ending", ["term", "kill", "kill the keeper", "delete"])
def test_however_it_ends_the_job_is_gone_and_the_devices_are_free(admin, run, spawn, ending):
    front = spawn(*run, "--gpus", 2, "sh", "-c", LEAVES_A_CHILD)
    pids = [int(pid) for pid in front.says(r"pids (\d+) (\d+)").groups()]
    if ending == "delete":
        admin.delete(f"/compute/v2.1/servers/{leases(admin)[0]['id']}")
    else:
        victim = psutil.Process(pids[0]).ppid() if "keeper" in ending else front.process.pid
        os.kill(victim, signal.SIGTERM if ending == "term" else signal.SIGKILL)
    assert front.process.wait(60) == {"term": 143, "kill": -9, "kill the keeper": 137, "delete": 1}[ending]
    until(lambda: admin.free("h", "PGPU") == 2)
    assert [pid for pid in pids if psutil.pid_exists(pid)] == []
