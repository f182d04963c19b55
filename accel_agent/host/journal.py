"""What the agent has done to devices since the machine booted. A reboot undoes all of it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rackwright_common.atomic_files import write_atomically
from rackwright_common.host import sysfs


@dataclass
class Entry:
    """For one attachment. It is written before what it tells of, so a crash cannot hide a change."""

    prepared: int | None = None  # The attachment's version, once everything is done.
    moved: dict[str, str | None] = field(default_factory=dict)  # Each with the driver that it was taken from.
    vgpu_at: str | None = None  # The function that its vGPU was made on.


class Journal:
    def __init__(self, state_dir: Path, boot_id: str) -> None:
        self._path, self._boot_id = state_dir / "devices.journal", boot_id
        try:
            saved = json.loads(sysfs.text(self._path) or "")[boot_id]
            self.entries = {uuid: Entry(**entry) for uuid, entry in saved.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            self.entries = {}

    def of(self, uuid: str) -> Entry:
        return self.entries.setdefault(uuid, Entry())

    def forget(self, uuid: str) -> None:
        if self.entries.pop(uuid, None):
            self.save()

    def save(self) -> None:
        entries = {uuid: asdict(entry) for uuid, entry in self.entries.items()}
        write_atomically(self._path, json.dumps({self._boot_id: entries}))
