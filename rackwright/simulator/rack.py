"""Simulated machines. Their BMCs and sysfs are made up; the collector and the agent on them are real."""

import logging
import secrets
import threading
from collections.abc import Callable
from pathlib import Path

from inspector.host import collector
from rackwright.agent import agent, membership
from rackwright.simulator import hardware
from rackwright.simulator.redfish import RedfishServer, System
from rackwright_common.errors import RackwrightError
from rackwright_common.remote import direct_session

LOG = logging.getLogger(__name__)


class Machine:
    """It writes only under its own folder."""

    def __init__(
        self, folder: Path, model: hardware.Model, number: int, bmcs: RedfishServer, url: str
    ) -> None:
        self.name, self.model, self._number, self._url = folder.name, model, number, url
        self.sysfs, self.state_dir = hardware.write(folder, model, number), folder / "agent"
        self.device_file = folder / "devices.yaml"
        macs = [hardware.mac(number, nic) for nic in range(2)]
        self.bmc = System(self.name, secrets.token_hex(8), hardware.serial(number), macs, self._run_ramdisk)
        self.driver_info = bmcs.add(self.bmc)
        self.failure: RackwrightError | None = None  # What ended its agent.
        self.while_off: Callable[[], object] = lambda: None  # Called in the middle of each reboot.
        self._stop = threading.Event()
        self._agent: threading.Thread | None = None

    def start_agent(self, token: str | None = None) -> None:
        self.failure, self._stop = None, threading.Event()
        settings = membership.Settings(
            self.state_dir,
            self.sysfs,
            self.name,
            url=self._url,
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

    def _run_ramdisk(self) -> None:
        report = collector.collect(self.sysfs, "ramdisk")
        report["boot_interface"] = report["inventory"]["boot"]["pxe_interface"] = hardware.mac(self._number)
        with direct_session() as session:
            reply = session.post(f"{self._url}/v1/continue", json=report, timeout=60)
        LOG.info("The simulated ramdisk of %s called back: %s.", self.name, reply.status_code)


class Rack:
    def __init__(self, folder: Path, url: str) -> None:
        self._folder, self._url = folder, url
        self._bmcs = RedfishServer()
        self.machines: list[Machine] = []

    def add(self, name: str, model: hardware.Model) -> Machine:
        self.machines.append(
            Machine(self._folder / name, model, len(self.machines) + 1, self._bmcs, self._url)
        )
        return self.machines[-1]

    def close(self) -> None:
        for wait in (False, True):  # All stop at the same time.
            for machine in self.machines:
                machine.stop_agent(wait=wait)
        self._bmcs.close()
