"""What a machine in a fleet gets from its server, in place of a Salt master."""

from collections.abc import Mapping
from typing import Any, Protocol

from state_engine.masking import Secrets


class Master(Protocol):
    """Each method may raise Refusal."""

    def facts(self) -> dict[str, Any]:
        """Grains that nothing on the machine overrides."""

    def note_custom_grains(self, grains: Mapping[str, Any]) -> None:
        """What the tree's `_grains` gave."""

    def pillar(self, secrets: Secrets) -> dict[str, Any]:
        """A copy of its own. `secrets` learns those that only the rendering could tell."""

    def read_mine(self, function: str, target: str, matcher: str) -> dict[str, Any]:
        """Each matching host's value."""

    def write_mine(self, entries: Mapping[str, Any], *, clear: bool = False) -> None:
        """An entry has `value`, `allow_tgt` and `allow_tgt_type`. None deletes one."""
