"""kill -9 in every call of a deploy and a cleaning. Each machine is held in another one."""

import sqlite3
from contextlib import closing

import pytest

from rackwright.simulator.rack import Rack
from tests.harness.api import User
from tests.harness.commands import free_port
from tests.harness.deploying import Hold, ask, available, joined, order, stock
from tests.harness.site import write_config
from tests.harness.waiting import until

pytestmark = pytest.mark.slow
WRITE, ERASE = "standby.prepare_image", "clean.execute_clean_step"
BOOT = [
    ("bmc", "InsertMedia", 1),
    ("bmc", "Cd", 1),
    ("bmc", "On", 1),
    ("call", "lookup", 1),
    ("call", "heartbeat", 1),
]
BOOT += [("call", "poll.get_hardware_info", 1)]
END = [("call", "standby.sync", 1), ("bmc", "EjectMedia", 1)]
DEPLOY = [*BOOT, ("call", "deploy.get_deploy_steps", 1), ("call", WRITE, 1), ("work", WRITE, 1), *END]
DEPLOY += [
    ("call", "image.install_bootloader", 1),
    ("bmc", "ForceOff", 1),
    ("bmc", "Hdd", 1),
    ("bmc", "On", 2),
]
CLEAN = [("bmc", "ForceOff", 1), *BOOT, ("call", ERASE, 1), ("work", ERASE, 1), *END, ("bmc", "ForceOff", 2)]


class Crashing:
    def __init__(self, spawn, folder):
        self._spawn, self._folder, self._listen = spawn, folder, f"127.0.0.1:{free_port()}"
        self.url = f"http://{self._listen}"
        self.serve()
        self.admin = User.admin_of(folder / "state")

    def serve(self, more=""):
        config = write_config(
            self._folder, "", f"[pxe]\ninspector_url = {self.url}\n[redfish]\nread_timeout = 90\n{more}"
        )
        self.server = self._spawn("serve", "--config-file", config, "--listen", self._listen)
        assert self.server.url

    def crash_in(self, holds):
        for hold in holds:
            assert hold.reached.wait(90)
        self.server.kill()
        for hold in holds:
            hold.release.set()
        with closing(sqlite3.connect(self._folder / "state/rackwright.db")) as db, db:  # The leases run out.
            db.execute(
                "UPDATE tasks SET due_at = (SELECT min(created_at) FROM nodes) WHERE holder IS NOT NULL"
            )
        self.serve()


def hold_at(machine, place, after):
    where, name, number = place
    hold = Hold(name, after=after, number=number)
    setattr(
        *((machine.bmc, "around_change") if where == "bmc" else (machine.behaviour, f"around_{where}")), hold
    )
    return hold


def test_each_step_resumes_and_no_disk_is_written_twice(spawn, tmp_path):
    site = Crashing(spawn, tmp_path)
    stock(admin := site.admin)
    with closing(Rack(tmp_path / "rack", site.url)) as rack:
        for number in range(2 * len(DEPLOY)):
            available(admin, rack, f"m{number}", boot_interface="redfish-virtual-media")
        holds = [hold_at(each, DEPLOY[number // 2], number % 2) for number, each in enumerate(rack.machines)]
        for number, machine in enumerate(rack.machines):
            order(admin, machine.name, join={} if DEPLOY[number // 2][1] == WRITE else None)
        site.crash_in(holds)
        for machine in rack.machines:
            admin.node_in(machine.name, "active")
            assert (machine.disk.history, machine.bmc.powered, machine.bmc.cd) == (["write"], True, None)
            assert machine.bmc.boot_override == "Hdd"
            if machine.disk.config_drive:
                admin.delete(f"/identity/hosts/{joined(admin, machine.name)['name']}")

        cleaned = rack.machines[: 2 * len(CLEAN)]
        holds = [hold_at(each, CLEAN[number // 2], number % 2) for number, each in enumerate(cleaned)]
        for machine in cleaned:
            ask(admin, machine.name, "deleted")
        site.crash_in(holds)
        for machine in cleaned:
            admin.node_in(machine.name, "available")
            assert (machine.disk.history, machine.bmc.powered) == (["write", "erase_devices_metadata"], False)


def test_a_boot_whose_token_was_lost_is_repeated(start_site):
    site = start_site()
    stock(admin := site.admin)
    machine = available(admin, site.rack, "a")
    machine.behaviour.around_call = hold = Hold("lookup")
    order(admin, "a")
    with hold.meanwhile():
        until(lambda: admin.node("a")["deploy_step"]["step"] == "await ramdisk")
        with site.options("api", ramdisk_heartbeat_timeout=1):
            site.anyone.get(f"/ramdisk/v1/lookup?addresses={machine.bmc.macs[0]}")
    admin.node_in("a", "active")
    assert machine.bmc.commands == ["Pxe", "On", "ForceOff", "Pxe", "On", "ForceOff", "Hdd", "On"]
