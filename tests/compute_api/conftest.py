import pytest

from tests.compute_api.clouds import CONFIG, Cloud


@pytest.fixture
def cloud(start_site):
    """At the end, its books must agree."""
    made = Cloud(start_site(CONFIG))
    yield made
    assert made.audit()["problems"] == []
