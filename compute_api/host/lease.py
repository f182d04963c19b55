"""The lease driver: it starts nothing, and writes down what a server holds for the user's own launcher."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from accel_agent.host.lookout import Lookout
from compute_api.host import environment
from rackwright_common.atomic_files import remove_durably, write_atomically
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Host


class LeaseDriver:
    """Three files for each server, which every local user may read. Its JSON comes last and goes first."""

    def __init__(self, host: Host) -> None:
        self._folder, self._cdi_folder = host.state_dir / "leases", host.cdi_dir or host.state_dir / "cdi"
        self._sysfs, self._lookout = host.sysfs, Lookout(host)
        self._folder.mkdir(mode=0o755, exist_ok=True)

    def held(self) -> set[str]:
        return {path.stem for pattern in ("*.json", "*.env") for path in self._folder.glob(pattern)}

    def hold(self, workload: Mapping[str, Any], *, is_new: bool) -> None:
        variables, spec, lease = self._paths(workload["uuid"])
        if is_new and workload["devices"] and not lease.exists():
            self._check_devices(workload)
        _write(variables, environment.as_file(workload))
        if workload["devices"] or spec.exists():
            self._cdi_folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            _write(spec, json.dumps(environment.as_cdi_spec(workload, self._sysfs.parent), indent=2) + "\n")
        _write(lease, json.dumps(workload, indent=2) + "\n")

    def release(self, server_uuid: str) -> None:
        for path in reversed(self._paths(server_uuid)):
            if path.exists():
                remove_durably(path)

    def _paths(self, uuid: str) -> tuple[Path, Path, Path]:
        return (
            self._folder / f"{uuid}.env",
            self._cdi_folder / f"rackwright-{uuid}.json",
            self._folder / f"{uuid}.json",
        )

    def _check_devices(self, workload: Mapping[str, Any]) -> None:
        """The last report may be some seconds old, and a reboot can renumber the bus."""
        self._lookout.look()
        for wanted in workload["devices"]:
            (device, unit), name = self._lookout.find(wanted), f"the {wanted['type']} at {wanted['address']}"
            if not device or not unit or unit.address != wanted["address"] or wanted["missing"]:
                raise RackwrightError(f"{name} is no longer there.")
            if unit.why_not:
                raise RackwrightError(f"{name} is no longer free, because {unit.why_not}.")


def _write(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        write_atomically(path, text, mode=0o644)
