import itertools
from contextlib import closing

import pytest

from tests.conftest import DATABASES
from tests.harness import servers
from tests.harness.site import Site

DISCOVERY = "[processing]\nnode_not_found_hook = enroll\nadd_ports = all\n"
_numbers = itertools.count(1)


@pytest.fixture(scope="module", params=DATABASES)
def discovering(request, tmp_path_factory):
    """A site with discovery on, shared by a file's tests, which keep apart by `number`."""
    folder = tmp_path_factory.mktemp("site")
    with servers.database(request.param, folder) as url, closing(Site(folder, url, DISCOVERY)) as site:
        yield site


@pytest.fixture
def number():
    """This test's machines are this one and the next nine."""
    return next(_numbers) * 10
