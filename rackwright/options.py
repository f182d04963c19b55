"""Every package's options. Each process knows them all, so one config file serves every service."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from oslo_config import cfg

import accel_agent.config
import compute_api.config
import inspector.config
import inspector.old_options
import inventory_api.config
import rackwright_common.config
import scheduler.config
import scheduler.old_options
import state_api.config
from rackwright_common import config_files
from rackwright_common.config import LIBRARY_OPTIONS, OptionGroups


def _merged(*parts: OptionGroups) -> OptionGroups:
    merged: OptionGroups = defaultdict(list)
    for part in parts:
        for section, opts in part.items():
            merged[section] += opts
    return dict(merged)


OPTIONS = _merged(
    rackwright_common.config.OPTIONS,
    scheduler.config.OPTIONS,
    inventory_api.config.OPTIONS,
    inspector.config.OPTIONS,
    accel_agent.config.OPTIONS,
    compute_api.config.OPTIONS,
    state_api.config.OPTIONS,
)


_PREDECESSORS = inspector.old_options.PREDECESSORS | scheduler.old_options.PREDECESSORS


def load(files: Sequence[Path], state_dir: Path | None) -> tuple[cfg.ConfigOpts, list[str]]:
    return config_files.load(files, OPTIONS, _PREDECESSORS, state_dir=state_dir)


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    """For oslo-config-generator."""
    return list(_merged(LIBRARY_OPTIONS, OPTIONS).items())
