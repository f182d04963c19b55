import pytest

from tests.harness.site import load_config


@pytest.fixture(scope="session")
def conf(tmp_path_factory):
    return load_config(tmp_path_factory.mktemp("conf"), "")
