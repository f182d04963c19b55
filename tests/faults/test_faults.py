"""RACKWRIGHT_TEST_FAULTS, _SEED and _DATABASE vary the run. The seed fixes the faults, not the races."""

import os
import random
import re
import statistics
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing

import psutil
import pytest

from rackwright.assembly import SERVICES
from rackwright.simulator import hardware
from rackwright.simulator.rack import Rack
from tests.faults import work
from tests.faults.havoc import LEASE_TIME, Havoc
from tests.harness import private_servers
from tests.harness.cluster import Cluster
from tests.harness.commands import environment, rackwright
from tests.harness.listener import notifications
from tests.harness.site import write_files
from tests.harness.waiting import until

pytestmark = pytest.mark.real
FAULTS = int(os.environ.get("RACKWRIGHT_TEST_FAULTS", "10"))
SEED = os.environ.get("RACKWRIGHT_TEST_SEED", "1")
DATABASE = os.environ.get("RACKWRIGHT_TEST_DATABASE", "postgresql")
IS_SOAK, MOST_GROWTH = FAULTS >= 100, 1.1
CONFIG = f"""\
[DEFAULT]
transport_url = BROKER
report_interval = 2
service_down_time = 20
[reconciler]
lease_time = {LEASE_TIME}
[conductor]
inspect_wait_timeout = 15
sync_power_state_interval = 10
[oslo_messaging_notifications]
driver = messagingv2
"""
MARK = "mark: {cmd.run: [name: 'echo {{ pillar.mark }} >> {{ grains.agent_state_dir }}/marks; sleep 0.5']}\n"


class Agent:
    def __init__(self, spawn, machine, cluster):
        self.name, self.state_dir = machine.name, machine.state_dir
        places = "--sysfs-root", machine.sysfs, "--state-dir", machine.state_dir
        joining = "--join", cluster.admin.join_token(), "--url", cluster.url, "--name", self.name
        self._spawn = lambda: spawn("agent", *places, *joining)
        self.start()

    def start(self):
        self.daemon = self._spawn()


def furnish(spawn, cluster, rack):
    """Returns the agents, and the names of the nodes to inspect."""
    admin = cluster.admin
    for home in cluster.homes:
        write_files(home / "state/states", {"mark.sls": MARK})
    agents = [Agent(spawn, rack.add(f"h{number}", hardware.L4_SERVER), cluster) for number in range(3)]
    spares = [rack.add(f"n{number}", hardware.CPU_SERVER) for number in range(4)]
    for machine in spares:
        admin.enrol(machine.name, machine.driver_info)
        admin.provision(machine.name, "manage", "manageable")
    admin.flavor("cpu")
    for count in (1, 2):
        admin.flavor(f"gpu{count}", {"resources:PGPU": str(count)})
    for agent in agents:
        admin.pinned(agent.name)
    return agents, [machine.name for machine in spares]


def check_memory(samples):
    """The last quarter beside the second, for the copies that ran throughout."""
    quarter = len(samples) // 4
    for key in samples[0]:
        early, late = (
            statistics.median(each[key] for each in part) / 2**20
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        print(f"{key[0]}: {early:.1f} MB, then {late:.1f} MB")
        assert late <= early * MOST_GROWTH


def test_all_that_was_acknowledged_finishes_or_fails_with_a_reason(spawn, tmp_path):
    with ExitStack() as stack:
        database = stack.enter_context(private_servers.DATABASES[DATABASE]())
        broker = stack.enter_context(private_servers.RabbitMQ())
        doubled = SERVICES if IS_SOAK else ("inventory", "scheduler", "compute", "state")
        config = CONFIG.replace("BROKER", broker.url)
        cluster = Cluster(spawn, tmp_path, database.url, config, doubled=doubled)
        rack = stack.enter_context(closing(Rack(tmp_path / "rack", cluster.url)))
        agents, nodes = furnish(spawn, cluster, rack)
        havoc, stop = Havoc(random.Random(SEED), cluster, agents, database, broker), threading.Event()
        havoc.spared = {(name, 0) for name in SERVICES if IS_SOAK}
        kinds = [
            kind(things, random.Random(f"{SEED} {kind.__name__}"), cluster.admin, stop)
            for kind, things in ((work.Inspections, nodes), (work.Servers, agents), (work.Jobs, agents))
        ]
        stack.callback(stop.set)
        for kind in kinds:
            kind.start()
        samples = []
        for fault in havoc.schedule(FAULTS):
            time.sleep(1.5)
            havoc.do(fault)
            assert [kind.failure for kind in kinds if kind.failure] == []
            processes = {key: psutil.Process(cluster.copies[key].process.pid) for key in havoc.spared}
            samples.append({key: each.memory_info().rss for key, each in processes.items()})
        stop.set()
        for kind in kinds:
            kind.join()
        until(cluster.is_ready)

        for kind in kinds:
            kind.check()
            assert kind.failure is None
        outcomes = sum((kind.outcomes for kind in kinds), Counter())
        print(dict(havoc.done), dict(outcomes), sep="\n")
        assert all(outcomes[name] for name in ("inspected", "created", "moves", "job_succeeded"))
        signed_in = {f"OS_{name.upper()}": value for name, value in cluster.credentials.items()}
        print(rackwright("audit", env=environment(**signed_in)).stdout)
        recorded = {event["id"]: event for event in work.all_events(cluster.admin)}
        with notifications(broker.url) as heard:
            until(lambda: recorded.keys() <= {each["payload"]["id"] for each in heard[:]})
        print(f"{len(recorded)} events, {len(heard)} notifications")
        everyone = [*cluster.copies.values(), *(agent.daemon for agent in agents)]
        assert [each.output for each in everyone if each.process.poll() is not None] == []
        assert not re.findall(r"(?s)(?:A request failed|Cannot look for work)\.\n.{0,3000}", cluster.output)
        assert private_servers.PASSWORD not in cluster.output + str(recorded)
        check_memory(samples)
