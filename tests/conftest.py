import gc
import itertools
import signal
import tarfile
from contextlib import closing

import pytest

import rackwright.assembly  # noqa: F401  It defines every package's tables.
from rackwright_common.db import schema
from rackwright_common.runtime import Runtime
from tests.harness import servers, statements
from tests.harness.captures import captured
from tests.harness.commands import RACKWRIGHT, Daemon
from tests.harness.site import Site, load_config

DATABASES = ["sqlite", *(pytest.param(kind, marks=pytest.mark.real) for kind in servers.ADMIN_URLS)]


def pytest_configure():
    # Started in the background, we ignore SIGINT, and so would every program that a test interrupts.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks all the imported modules.
    statements.share_compiled_statements()


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="Fail a test that is skipped for a missing service."
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips") and not item.get_closest_marker("captures"):
        report.outcome, report.longrepr = "failed", f"Not allowed to skip. {report.longrepr[2]}"
    return report


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    needs = set(request.fixturenames)
    migrated = bool(needs & {"runtime", "start_site"}) and "empty" not in needs
    with servers.database(request.param, tmp_path, migrated=migrated) as url:
        yield url


@pytest.fixture(scope="session")
def broker_url():
    with servers.virtual_host() as url:
        yield url


@pytest.fixture
def runtime(tmp_path, database_url):
    """A migrated database and a bus, with no service running."""
    config = "[reconciler]\npoll_interval = 0.05\n"
    with closing(Runtime(load_config(tmp_path, database_url, config))) as made:
        schema.upgrade(made.db)
        yield made


@pytest.fixture
def start_site(tmp_path, database_url):
    """Call it once, with any lines to add to the config file."""
    started = []

    def start(config=""):
        started.append(Site(tmp_path, database_url, config))
        return started[-1]

    yield start
    for site in started:
        site.close()


@pytest.fixture
def site(start_site):
    return start_site()


@pytest.fixture
def admin(site):
    return site.admin


@pytest.fixture(scope="module", params=DATABASES)
def shared_site(request, tmp_path_factory):
    """For tests that do not mind what the others in their file have left."""
    folder = tmp_path_factory.mktemp("site")
    with servers.database(request.param, folder, migrated=True) as url, closing(Site(folder, url)) as site:
        yield site


@pytest.fixture
def spawn(tmp_path):
    """Starts `rackwright ARGUMENTS`, or another program, and kills whatever is left at the end."""
    daemons, numbers = [], itertools.count()

    def start(*arguments, program=RACKWRIGHT):
        daemons.append(Daemon(tmp_path / f"process-{next(numbers)}.log", [*program, *arguments]))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.kill()


@pytest.fixture
def capture(tmp_path):
    """Unpacks the sysfs of a real machine."""

    def unpack(name):
        with tarfile.open(captured(f"sysfs/{name}.tar.gz")) as tar:
            tar.extractall(tmp_path / name, **({"filter": "tar"} if hasattr(tarfile, "tar_filter") else {}))
        return tmp_path / name / "sys"

    return unpack
