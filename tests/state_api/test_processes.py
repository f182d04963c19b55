"""The server, its agents and the commands as processes, over TLS."""

import json
import re
from pathlib import Path

import pytest

from rackwright.simulator import hardware
from tests.harness.api import User
from tests.harness.commands import free_port, rackwright
from tests.harness.site import write_config, write_files
from tests.harness.waiting import until

pytestmark = pytest.mark.slow
STAGES = ("dev", "qa", "prod")
MANAGED = """\
{{ grains.agent_state_dir }}/NAME:
  file.managed:
    - contents: TEXT
"""


class Processes:
    def __init__(self, spawn, folder):
        self._spawn, self._folder, self._port = spawn, folder, free_port()
        self.state, self.agents = folder / "state", {}
        self.serve()
        self.admin = User.admin_of(self.state)

    def serve(self):
        config = write_config(self._folder, "", "[DEFAULT]\nservice_down_time = 3600\n")
        self.server = self._spawn("serve", "--config-file", config, "--listen", f"127.0.0.1:{self._port}")
        assert self.server.url

    def join(self, name, grains=""):
        hardware.write(self._folder / name, hardware.L4_SERVER, len(self.agents) + 1)
        write_files(self.home(name), {"salt/grains": grains})
        url = f"https://127.0.0.1:{self._port}"
        self.start_agent(name, "--join", self.admin.join_token(), "--url", url, "--name", name)

    def start_agent(self, name, *more):
        places = "--state-dir", self.home(name), "--sysfs-root", self._folder / name / "sys"
        self.agents[name] = self._spawn("agent", *places, *more)

    def home(self, name):
        return self._folder / name / "agent"

    def command(self, *words, **more):
        return rackwright(*words, "--state-dir", self.state, **more)


@pytest.fixture
def fleet(spawn, tmp_path):
    return Processes(spawn, tmp_path)


def test_four_environments_converge_the_right_hosts(fleet):
    def sls(name, text):
        return MANAGED.replace("NAME", name).replace("TEXT", text)

    top = "base: {'*': [common]}\ndev: {'web-dev*': [app]}\n"
    top += "qa: {'G@stage:qa': [app]}\nprod: {'N@live': [app]}\n"
    master = {
        "file_roots": {name: [f"envs/{name}"] for name in ("base", *STAGES)},
        "nodegroups": {"live": "G@rackwright:zone:live"},
    }
    files = {
        "master": json.dumps(master),
        "envs/base/top.sls": top,
        "envs/base/common.sls": sls("common", "all"),
    }
    files |= {f"envs/{stage}/app.sls": sls("app", f"{stage} {{{{ pillar.owner }}}}") for stage in STAGES}
    files |= {"pillar/top.sls": "base: {'*': [owner]}", "pillar/owner.sls": "owner: {{ grains.id }}"}
    write_files(fleet.state, files)
    stages = {"web-dev1": "dev", "tester": "qa", "shop": "prod", "spare": None}
    for name in stages:
        fleet.join(name, "stage: qa" if name == "tester" else "")
    for name in stages:
        fleet.admin.pinned(name)
        assert re.search(r"This is the host \S+ at https://", fleet.agents[name].output)
    fleet.admin.put_in_aggregate(fleet.admin.aggregate("live", "live"), "shop")

    assert "4 of 4 host(s) succeeded; 7 state(s) changed" in fleet.command("state", "apply", "*").stdout
    for name, stage in stages.items():
        written = {
            path.name: path.read_text()
            for path in map(fleet.home(name).joinpath, ("app", "common"))
            if path.exists()
        }
        assert written == {"common": "all\n"} | ({"app": f"{stage} {name}\n"} if stage else {})
    again = fleet.command("state", "apply", "*").stdout
    assert "shop, tester, web-dev1: succeeded (2 states, 0 changed, 0 failed)" in again

    (fleet.home("shop") / "app").write_text("by hand")
    assert "1 state(s) would change" in fleet.command("state", "apply", "-N", "live", "--test").stdout
    assert re.search(
        r"app +\S+/app +file.managed +\w{8} +shop", fleet.command("state", "drift", expect=1).stdout
    )
    assert re.search(r"shop +up +succeeded .* 1 +-", fleet.command("state", "hosts").stdout)


def test_commands_fold_results_and_count_a_silent_host_as_a_failure(fleet):
    for name in "abc":
        fleet.join(name, "role: web")
        fleet.admin.pinned(name)
    said = fleet.command("exec", "-G", "role:web", "cmd.run", r"printf 'one\ntwo\033[2J'").stdout
    assert said == "a, b, c: succeeded\n  one\n  two\\x1b[2J\n3 of 3 host(s) succeeded.\n"
    assert fleet.command("exec", "-L", "a,c", "test.ping", "--preview").stdout == "a\nc\n"
    fleet.agents["c"].stop()
    job = json.loads(fleet.command("exec", "*", "test.ping", "--timeout", "3", "--json", expect=1).stdout)
    assert (job["hosts"]["c"]["status"], job["finished"]) == ("pending", False)
    fleet.start_agent("c")
    assert fleet.command("job", "follow", job["uuid"][:8]).stdout.startswith("a, b, c: succeeded\n  True\n")

    slow = fleet.command("exec", "a", "cmd.run", "sleep 600", "--async").stdout.strip()
    fleet.command("job", "cancel", slow)
    assert "a: cancelled" in fleet.command("job", "follow", slow, expect=1).stdout
    assert fleet.command("job", "retry", slow, "--async").stdout.strip() != slow

    fleet.command("exec", "b", "grains.setval", "role", "db")
    assert "Skipped b: " in fleet.command("exec", "-G", "role:web", "test.ping", expect=1).stderr
    assert re.search('b +role +"web" +"db"', fleet.command("state", "grains", "b").stdout)
    assert "--yes" in fleet.command("state", "approve", "b", input="", expect=2).stderr
    fleet.command("state", "approve", "--all", "--yes")
    assert fleet.admin.matches("G@role:db") == ["b"]


def test_killing_the_server_or_an_agent_at_any_moment_loses_no_result_and_repeats_no_command(fleet, tmp_path):
    admin, release = fleet.admin, tmp_path / "release"
    fleet.join("h")
    admin.pinned("h")

    def begun(name):
        runs = tmp_path / name
        release.unlink(missing_ok=True)
        job = admin.execute(
            "h", "cmd.run", f"echo $$ >> {runs}; until [ -e {release} ]; do sleep 0.05; done; echo {name}"
        )
        return job, until(lambda: runs.exists() and runs.read_text().strip())

    job, _ = begun("server")
    fleet.server.kill()
    release.touch()
    fleet.serve()
    assert admin.result(job, "h")["returned"] == "server"

    job, _ = begun("both")
    fleet.server.kill()
    release.touch()
    until(lambda: "returned" in (fleet.home("h") / "states/journal" / job).read_text())
    fleet.agents["h"].kill()
    fleet.serve()
    fleet.start_agent("h")
    assert admin.result(job, "h")["returned"] == "both"

    job, shell = begun("agent")
    fleet.agents["h"].kill()
    fleet.start_agent("h")
    assert (admin.result(job, "h")["status"], Path(f"/proc/{shell}").exists()) == ("interrupted", False)
    assert [len((tmp_path / name).read_text().split()) for name in ("server", "both", "agent")] == [1] * 3

    log = tmp_path / "log"
    fleet.agents["h"].kill()  # Jobs that arrive together run in turn, so each kill can interrupt only one.
    jobs = [admin.execute("h", "cmd.run", f"echo {n} >> {log}; echo {n}") for n in range(24)]
    fleet.start_agent("h")
    for turn in range(6):
        until(lambda least=turn * 3: log.exists() and len(log.read_text().split()) > least)
        if turn % 2:
            fleet.server.kill()
            fleet.serve()
        else:
            fleet.agents["h"].kill()
            fleet.start_agent("h")
    outcomes = [admin.result(job, "h") for job in jobs]
    ran = log.read_text().split()
    succeeded = {each["returned"] for each in outcomes if each["status"] == "succeeded"}
    assert (len(ran), succeeded <= set(ran)) == (len(set(ran)), True)
    assert len(succeeded) + sum(each["status"] == "interrupted" for each in outcomes) == 24
    assert len(succeeded) >= 21
