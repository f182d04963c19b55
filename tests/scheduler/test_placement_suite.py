"""Placement's own API suite, run from its package."""

import os
from pathlib import Path

import pytest

from tests.harness import servers
from tests.harness.commands import ROOT, peer, rackwright, run
from tests.harness.site import write_config

RUNNER = Path(os.environ.get("RACKWRIGHT_TEST_GABBITS", ROOT.parent / "shared/tools/run_gabbits.py"))


@pytest.mark.real
@pytest.mark.captures
@pytest.mark.parametrize("kind", ["sqlite", "postgresql", "mariadb"])
def test_the_default_profile_passes(kind, tmp_path, spawn):
    if not RUNNER.exists():
        pytest.skip(f"There is no {RUNNER}.")
    with servers.database(kind, tmp_path) as url:
        config = write_config(tmp_path, url, "[DEFAULT]\nauth_strategy = noauth2\n")
        rackwright("db", "upgrade", "--config-file", config)
        service = spawn("service", "scheduler", "--config-file", config, "--listen", "127.0.0.1:0")
        assert "856/856 tests passed" in run([peer("python", "placement"), RUNNER, service.url]).stdout
        service.stop()
