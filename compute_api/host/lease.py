"""The lease driver: it starts nothing, and writes down what a server holds for the user's own launcher."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from accel_agent.pci import functions
from rackwright_common.atomic_files import remove_durably, write_atomically
from rackwright_common.errors import RackwrightError


class LeaseDriver:
    """One file for each server, which every local user may read."""

    def __init__(self, folder: Path, sysfs: Path) -> None:
        self._folder, self._sysfs = folder, sysfs
        folder.mkdir(mode=0o755, exist_ok=True)

    def held(self) -> set[str]:
        return {path.stem for path in self._folder.glob("*.json")}

    def hold(self, workload: Mapping[str, Any]) -> None:
        path = self._folder / f"{workload['uuid']}.json"
        content = (json.dumps(workload, indent=2) + "\n").encode()
        if not path.exists():
            self._check_devices(workload)
        elif path.read_bytes() == content:
            return
        write_atomically(path, content, mode=0o644)

    def release(self, server_uuid: str) -> None:
        remove_durably(self._folder / f"{server_uuid}.json")

    def _check_devices(self, workload: Mapping[str, Any]) -> None:
        """The last report may be a minute old, and a reboot can renumber the bus."""
        for device in workload["devices"]:
            found = functions.read(self._sysfs, device["address"])
            if found is None or (found.vendor_id, found.product_id) != (
                device["vendor_id"],
                device["product_id"],
            ):
                raise RackwrightError(f"the {device['type']} at {device['address']} is no longer there.")
