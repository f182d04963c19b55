"""The gate: an aggregate can require that the last highstate of its hosts succeeded."""

from collections.abc import Mapping

KEY = "require_highstate"
NEWCOMERS = "state.newcomers"  # The state service's reconciler takes this, and converges hosts that need it.


def is_required(metadata: Mapping[str, str]) -> bool:
    """A misspelt value closes the gate, which is noticed. Leaving it open would not be."""
    return metadata.get(KEY, "false").strip().lower() not in ("false", "no", "off", "0")
