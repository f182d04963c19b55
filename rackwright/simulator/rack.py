"""Simulated machines. Their BMCs, sysfs and disks are made up; the collector and the agent are real."""

import json
import logging
import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspector.host import collector
from rackwright.agent import agent, membership
from rackwright.simulator import disks, hardware
from rackwright.simulator.ramdisks import Behaviour, Ramdisk, RamdiskServer
from rackwright.simulator.redfish import RedfishServer, System
from rackwright_common.errors import RackwrightError
from rackwright_common.remote import direct_session

LOG = logging.getLogger(__name__)


class Machine:
    """It writes only under its own folder."""

    def __init__(self, folder: Path, model: hardware.Model, number: int, rack: "Rack") -> None:
        self.name, self.model, self._number, self._url = folder.name, model, number, rack.url
        self._rack, self.disk, self.behaviour = rack, disks.Disk(), Behaviour()
        self.ramdisk: Ramdisk | None = None  # Of its last boot for a deploy or a cleaning.
        self.sysfs, self.state_dir = hardware.write(folder, model, number), folder / "agent"
        self.device_file = folder / "devices.yaml"
        macs = [hardware.mac(number, nic) for nic in range(2)]
        self.bmc = System(
            self.name, secrets.token_hex(8), hardware.serial(number), macs, self._boot_from_network
        )
        self.bmc.on_other_boot, self.bmc.on_power_off = self._boot_from, self.switch_off
        self.driver_info = rack.bmcs.add(self.bmc)
        self.failure: RackwrightError | None = None  # What ended its agent.
        self.while_off: Callable[[], object] = lambda: None  # Called in the middle of each reboot.
        self._stop, self._joined_with = threading.Event(), ""
        self._agent: threading.Thread | None = None

    def start_agent(self, token: str | None = None, url: str | None = None, name: str = "") -> None:
        self.failure, self._stop = None, threading.Event()
        settings = membership.Settings(
            self.state_dir,
            self.sysfs,
            name or self.name,
            url=url or self._url,
            token=token,
            device_file=self.device_file,
            reboot=threading.Thread(target=self._reboot, daemon=True).start,
        )
        self._agent = threading.Thread(target=self._run_agent, args=(settings,), daemon=True)
        self._agent.start()

    def stop_agent(self, *, wait: bool = True) -> None:
        self._stop.set()
        if self._agent and wait:
            self._agent.join()

    def switch_off(self) -> None:
        if self.ramdisk:
            self.ramdisk.switch_off()
        if self.disk.written:
            self.stop_agent(wait=False)

    def _reboot(self) -> None:
        self.stop_agent()
        hardware.boot(self.sysfs)
        self.while_off()
        self.start_agent()

    def _run_agent(self, settings: membership.Settings) -> None:
        try:
            agent.run(settings, self._stop)
        except RackwrightError as error:
            self.failure = error

    def _boot_from_network(self) -> None:
        """Unless its script says otherwise, it is being inspected."""
        if script := self._fetch(f"{self._url}/boot/{hardware.mac(self._number)}/script"):
            self._run_ramdisk(script.decode())

    def _fetch(self, url: str) -> bytes | None:
        while True:
            with suppress(OSError), direct_session() as session:
                return session.get(url, timeout=60).content
            if not self.bmc.powered:
                return None
            time.sleep(0.5)

    def _boot_from(self, cd: str | None) -> None:
        if content := cd and self._fetch(cd):
            self._run_ramdisk(disks.read_folder(content, "/boot/grub")["grub.cfg"].decode())
        elif script := json.loads(self.disk.config_drive.get("vendor_data.json", "{}")).get("cloud-init"):
            terms = re.search(r"RACKWRIGHT_JOIN_TOKEN=(\S+) .* --url (\S+) --name ([^\s;]+)", script)
            assert terms
            self.stop_agent()
            if self._joined_with != terms[1]:  # A new system has none of the old one's files.
                shutil.rmtree(self.state_dir, ignore_errors=True)
                self._joined_with = terms[1]
            self.start_agent(*terms.groups())

    def _run_ramdisk(self, arguments: str) -> None:
        if not self.behaviour.boots:
            return
        report = collector.collect(self.sysfs, "ramdisk")
        report["boot_interface"] = report["inventory"]["boot"]["pxe_interface"] = hardware.mac(self._number)
        if api := re.search(r"ipa-api-url=(\S+)", arguments):
            report["inventory"]["interfaces"][0]["ipv4_address"] = "127.0.0.1"
            self.ramdisk = Ramdisk(report["inventory"], self.disk, self.behaviour)
            self.ramdisk.run(api[1], self._rack.ramdisks)
            return
        with suppress(OSError), direct_session() as session:
            reply = session.post(f"{self._url}/v1/continue", json=report, timeout=60)
            LOG.info("The simulated ramdisk of %s called back: %s.", self.name, reply.status_code)


class Rack:
    def __init__(self, folder: Path, url: str) -> None:
        self._folder, self.url = folder, url
        self.bmcs, self.ramdisks = RedfishServer(), RamdiskServer()
        self.machines: list[Machine] = []

    def add(self, name: str, model: hardware.Model) -> Machine:
        self.machines.append(Machine(self._folder / name, model, len(self.machines) + 1, self))
        return self.machines[-1]

    def close(self) -> None:
        for wait in (False, True):  # All stop at the same time.
            for machine in self.machines:
                machine.bmc.powered = False
                machine.switch_off()
                machine.stop_agent(wait=wait)
        self.bmcs.close()
        self.ramdisks.close()
