"""The device file in force. A wrong edit must not take a host out, also not at its next boot."""

from pathlib import Path

from accel_agent.pci import discovery, settings
from accel_agent.pci.settings import Settings
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text


def in_force(path: Path | None, state_dir: Path) -> tuple[Settings, list[str]]:
    """With a note if it is the last good one. Raises SetupError if it is wrong and has never been good."""
    if path is None:
        return Settings(), []
    copy = state_dir / "devices.last-good.yaml"
    try:
        text, found = (
            (read_text(path), discovery.checked_settings(path)) if path.exists() else ("", Settings())
        )
    except SetupError as error:
        if not copy.exists():
            raise
        note = f"The device file's last good content stays in force. {error}"
        return settings.load(copy, path.parent), [note]
    if not copy.exists() or copy.read_bytes() != text.encode():
        write_atomically(copy, text)
    return found, []
