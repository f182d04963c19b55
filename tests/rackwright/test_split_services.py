"""rackwright service NAME: each service in its own process."""

import random
import re
from contextlib import closing

import pytest

from rackwright import assembly, clouds
from rackwright.client import Client
from rackwright.demo import session
from rackwright.demo.narrator import Narrator
from rackwright.procedures import state_runs
from rackwright.simulator import hardware
from rackwright.simulator.rack import Rack
from rackwright_common import SERVICE_NAMES
from tests.harness import servers
from tests.harness.api import Http
from tests.harness.cluster import Cluster
from tests.harness.commands import free_port, rackwright
from tests.harness.site import write_config
from tests.harness.waiting import until
from tests.rackwright.test_demo import check_path


def test_the_command_knows_every_service():
    assert tuple(assembly.SERVICES) == SERVICE_NAMES


@pytest.mark.slow
def test_a_service_needs_an_upgraded_database_and_answers_at_the_root_of_its_port(spawn, tmp_path):
    config = ["--config-file", write_config(tmp_path, "")]
    assert (
        "Run 'rackwright db upgrade'"
        in rackwright("service", "portal", *config, "--listen", "127.0.0.1:0", expect=1).stderr
    )
    assert "is now at schema" in rackwright("db", "upgrade", *config).stdout
    portal = spawn("service", "portal", *config, "--listen", "127.0.0.1:0")
    assert Http(portal.url).get("/healthz") == {"status": "ok"}
    catalog = Client(clouds.find(None, tmp_path / "state")).call("identity", "GET", "/v3/auth/catalog")[
        "catalog"
    ]
    urls = {entry["type"]: entry["endpoints"][0]["url"] for entry in catalog}
    assert (urls["identity"], urls["compute"]) == (portal.url, "http://127.0.0.1:8774/v2.1")
    assert portal.stop() == 0


@pytest.mark.real
@pytest.mark.parametrize("kind", servers.ADMIN_URLS)
def test_the_demos_whole_path_on_separate_services(spawn, tmp_path, broker_url, kind, capsys):
    # With the timer out of the way, only messages can move the work.
    config = f"[DEFAULT]\ntransport_url = {broker_url}\n[reconciler]\npoll_interval = 3600\n"
    with servers.database(kind, tmp_path) as url:
        cluster = Cluster(spawn, tmp_path, url, config, doubled=["image", "scheduler", "compute"])
        with closing(Rack(tmp_path / "rack", cluster.url)) as rack:
            session.add_trees(cluster.state_dir)
            session.walk(Narrator(), Client(cluster.credentials), rack, 6)
        check_path(capsys.readouterr().out)

        data = random.Random(1).randbytes(5_000_000)
        image = cluster.admin.upload("disk", data)
        for port in cluster.ports["image"]:
            one_copy = Http(f"http://127.0.0.1:{port}", cluster.admin.token)
            assert one_copy.request("GET", f"/v2/images/{image}/file").content == data
        assert cluster.admin.get("/baremetal/v1/nodes?limit=1")["next"].startswith(
            f"{cluster.url}/baremetal/v1/"
        )
        report = rackwright("doctor", "--config-file", cluster.configs[0]).stdout
        assert "1 accelerator, 2 compute, 2 image" in report
        assert "A message went through it and came back" in report

        for copy in cluster.copies.values():
            copy.process.terminate()
        assert {copy.process.wait(60) for copy in cluster.copies.values()} == {0}
        assert re.findall("(?:Traceback|WARNING|ERROR).*", cluster.output) == []
        assert servers.queue_types(broker_url) == {"quorum"}


@pytest.mark.real
def test_without_a_broker_or_a_proxy_a_gpu_workload_and_a_state_job_cross_eight_processes(spawn, tmp_path):
    ports = {name: free_port() for name in SERVICE_NAMES}
    extra = "[endpoints]\n" + "".join(f"{name} = http://127.0.0.1:{port}\n" for name, port in ports.items())
    extra += "[reconciler]\npoll_interval = 0.5\n"
    with servers.database("postgresql", tmp_path) as url:
        config = ["--config-file", write_config(tmp_path, url, extra)]
        rackwright("db", "upgrade", *config)
        services = [
            spawn("service", name, *config, "--listen", f"127.0.0.1:{port}") for name, port in ports.items()
        ]
        for service in services:
            Http(service.url).get("/healthz")
        client = Client(clouds.find(None, tmp_path / "state"))
        made = client.call("identity", "POST", "/hosts/tokens", {"enable": True})
        machine = [
            "--sysfs-root",
            hardware.write(tmp_path / "machine", hardware.L4_SERVER, 1),
            "--state-dir",
            tmp_path / "agent",
        ]
        agent = spawn("agent", "--join", made["token"], "--url", made["url"], "--name", "h", *machine)
        agent.says("This is the host h")
        until(lambda: len(client.call("placement", "GET", "/hosts/h")["resources"]) == 5)
        until(lambda: client.call("baremetal", "GET", "/v1/nodes/h")["properties"])

        client.call(
            "compute",
            "POST",
            "/flavors",
            {"flavor": {"id": "g", "name": "g", "vcpus": 1, "ram": 1, "disk": 1}},
        )
        client.call("compute", "POST", "/flavors/g/os-extra_specs", {"extra_specs": {"resources:PGPU": "1"}})
        image = client.call("image", "GET", "/v2/images", name="lease")["images"][0]["id"]
        server = client.call(
            "compute", "POST", "/servers", {"server": {"name": "s", "flavorRef": "g", "imageRef": image}}
        )["server"]
        until(
            lambda: client.call("compute", "GET", f"/servers/{server['id']}")["server"]["status"] == "ACTIVE",
            limit=40,
        )

        (tmp_path / "state/states").mkdir()
        (tmp_path / "state/states/a.sls").write_text("{{ pillar.name }}: test.succeed_with_changes\n")
        (tmp_path / "state/pillar").mkdir()
        (tmp_path / "state/pillar/top.sls").write_text("base: {'G@rackwright:gpus:2': [a]}")
        (tmp_path / "state/pillar/a.sls").write_text("name: a")
        job = state_runs.start(client, "/v1/jobs", {"target": "h", "sls": ["a"], "rollout": {"canary": 1}})
        list(state_runs.progress(client, job, 40))
        [result] = state_runs.look(client, job)["hosts"]
        assert (result["status"], result["changed"]) == ("succeeded", 1)

        for process in (agent, *services):
            process.process.terminate()
        assert [process.process.wait(60) for process in (agent, *services)] == [0] * 9
        assert [service.output for service in services if "Traceback" in service.output] == []
