"""Descriptions of real machines. They are not part of the repository."""

import os
from pathlib import Path

import pytest

from tests.harness.commands import ROOT


def captured(name):
    path = Path(os.environ.get("RACKWRIGHT_TEST_HARDWARE", ROOT.parent / "shared/hardware"), name)
    if not path.exists():
        pytest.skip(f"There is no {path}.")
    return path
