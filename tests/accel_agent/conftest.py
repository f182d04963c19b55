import itertools

import pytest

from accel_agent.host import kernel
from accel_agent.host.duties import Devices
from compute_api.host.duties import Workloads
from rackwright_common.host.duty import Host
from rackwright_common.host.link import Link
from tests.accel_agent.machines import Machine

_numbers = itertools.count()


class Agent:
    """The real duties, run when the test says so."""

    def __init__(self, admin, machine):
        self.name = f"machine-{next(_numbers)}"
        self._admin, self.folder = admin, machine.folder / "agent"
        catalog = {"accelerator": f"{admin.url}/accelerator", "compute": f"{admin.url}/compute/v2.1"}
        link = Link(admin.add_host(self.name).token, catalog)
        self.folder.mkdir()
        self._host = Host(self.name, self.folder, machine.root, link, machine.device_file)
        self.restart()

    def restart(self):
        self._devices, self._workloads = Devices(self._host), Workloads(self._host)

    def work(self):
        """Returns the host's units."""
        self._devices.hear_of_work()
        self._devices.run()
        self._workloads.run()
        return self._admin.units(self.name)

    def serve(self, *groups):
        """A server on this host, once the host has done its part."""
        flavor = self._admin.flavor(f"flavor-{next(_numbers)}", *groups)
        uuid = self._admin.decided(self._admin.create_server(flavor, host=self.name))["id"]
        self.work()
        return self._admin.built(uuid)

    def delete(self, server):
        self._admin.delete(f"/compute/v2.1/servers/{server['id']}")
        self.work()  # The lease goes first, and then its devices are cleaned.
        return self.work()

    def bind(self, *units):
        """As Nova does, for a guest. Returns the requests once the host has answered."""
        arqs = self._admin.ask_for(*({f"resources:{unit['resource_class']}": 1} for unit in units))
        instance = self._admin.bind(arqs, units, self.name)
        self.work()
        return self._admin.arqs(instance)

    def unbind(self, arqs):
        self._admin.unbind(*(arq["uuid"] for arq in arqs))
        return self.work()


@pytest.fixture
def admin(shared_site):
    return shared_site.admin


@pytest.fixture
def name():
    """For a host on the shared site."""
    return f"host-{next(_numbers)}"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = Machine(tmp_path / "machine")
    monkeypatch.setattr(kernel, "_store", made.store)
    return made


@pytest.fixture
def agent(admin, machine, monkeypatch):
    monkeypatch.setattr(Devices, "interval", 0)  # Every run looks again.
    return Agent(admin, machine)
