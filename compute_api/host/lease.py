"""The lease driver: it starts nothing, and writes down what a server holds for the user's own launcher."""

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from accel_agent.host.lookout import Lookout
from compute_api.goals import RUNNING, Goal
from compute_api.host import environment
from rackwright_common.atomic_files import remove_durably, write_atomically
from rackwright_common.errors import RackwrightError
from rackwright_common.host.duty import Host

_PRIVATE = "stay", "order", "guest"


class LeaseDriver:
    """Three files for each server, which every local user may read. Its JSON comes last and goes first."""

    def __init__(self, host: Host) -> None:
        self._folder, self._cdi_folder = host.state_dir / "leases", host.cdi_dir or host.state_dir / "cdi"
        self._sysfs, self._lookout = host.sysfs, Lookout(host)
        self._folder.mkdir(mode=0o755, exist_ok=True)

    def follow(
        self, workloads: Sequence[Mapping[str, Any]], building: Collection[str]
    ) -> dict[str, str | None]:
        """Hold exactly these. Returns what went wrong with each stay, which does not hold up the others."""
        # While a lease is resized in place it has two stays, and its files show the one in force.
        in_force = {
            each["uuid"]: each
            for each in sorted(workloads, key=lambda each: each["order"]["goal"] != Goal.KEEP)
        }
        for server_uuid in self._held() - in_force.keys():
            self._release(server_uuid)
        errors: dict[str, str | None] = {each["stay"]: None for each in workloads}
        for workload in in_force.values():
            try:
                self._hold(workload, is_new=workload["stay"] in building)
            except (RackwrightError, OSError) as error:
                errors[workload["stay"]] = str(error)[:1000]
        return errors

    def _held(self) -> set[str]:
        return {path.stem for pattern in ("*.json", "*.env") for path in self._folder.glob(pattern)}

    def _hold(self, workload: Mapping[str, Any], *, is_new: bool) -> None:
        variables, spec, lease = self._paths(workload["uuid"])
        if is_new and workload["devices"]:
            had = _handles_in(lease)  # Its own job may be using those.
            self._check_devices([each for each in workload["devices"] if each["handle_uuid"] not in had])
        _write(variables, environment.as_file(workload))
        if workload["devices"] or spec.exists():
            self._cdi_folder.mkdir(mode=0o755, parents=True, exist_ok=True)
            _write(spec, json.dumps(environment.as_cdi_spec(workload, self._sysfs.parent), indent=2) + "\n")
        shown = {key: value for key, value in workload.items() if key not in _PRIVATE}
        _write(lease, json.dumps(shown | {"running": workload["order"]["goal"] in RUNNING}, indent=2) + "\n")

    def _release(self, server_uuid: str) -> None:
        for path in reversed(self._paths(server_uuid)):
            if path.exists():
                remove_durably(path)

    def _paths(self, uuid: str) -> tuple[Path, Path, Path]:
        return (
            self._folder / f"{uuid}.env",
            self._cdi_folder / f"rackwright-{uuid}.json",
            self._folder / f"{uuid}.json",
        )

    def _check_devices(self, devices: Sequence[Mapping[str, Any]]) -> None:
        """The last report may be some seconds old, and a reboot can renumber the bus."""
        if devices:
            self._lookout.look()
        for wanted in devices:
            (device, unit), name = self._lookout.find(wanted), f"the {wanted['type']} at {wanted['address']}"
            if not device or not unit or unit.address != wanted["address"] or wanted["missing"]:
                raise RackwrightError(f"{name} is no longer there.")
            if unit.why_not:
                raise RackwrightError(f"{name} is no longer free, because {unit.why_not}.")


def _handles_in(lease: Path) -> set[str]:
    try:
        return {each["handle_uuid"] for each in json.loads(lease.read_bytes())["devices"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _write(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        write_atomically(path, text, mode=0o644)
