"""The agent's duty towards the compute service: hold exactly what is wanted, and say so."""

from collections.abc import Mapping
from typing import Any

from compute_api.host.lease import LeaseDriver
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Duty, Host, accept_version

_PATH = "/agent/workloads"


class Workloads(Duty):
    on_work = True
    interval = 60.0  # So that a lease file that was removed by hand comes back.

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._driver = LeaseDriver(host)
        self._version_file = host.state_dir / "workloads.version"
        self._confirmed: object = None

    def run(self) -> None:
        desired = self.host.link.call("compute", "GET", _PATH)
        accept_version(self._version_file, version := desired["version"])
        wanted = {workload["uuid"]: workload for workload in desired["workloads"]}
        for server_uuid in self._driver.held() - wanted.keys():
            self._driver.release(server_uuid)
        report = {
            "version": version,
            "held": {
                uuid: self._hold(workload, uuid in desired["building"]) for uuid, workload in wanted.items()
            },
        }
        if report != self._confirmed:
            self.host.link.call("compute", "PUT", _PATH, report)
            self._confirmed = report

    def _hold(self, workload: Mapping[str, Any], is_new: bool) -> str | None:
        """Returns what went wrong, which must not keep the others from being held."""
        if workload["driver"] != "lease":
            return f"this agent has no {workload['driver']} driver."
        try:
            self._driver.hold(workload, is_new=is_new)
        except (RackwrightError, OSError) as error:
            return str(error)[:1000]
        return None
