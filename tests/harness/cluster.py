"""Every service in processes of its own, behind a proxy that gives them the URLs of `rackwright serve`."""

import functools
import shutil

from rackwright import clouds
from rackwright.assembly import SERVICES
from tests.harness import proxy
from tests.harness.api import Http, User
from tests.harness.commands import free_port, rackwright
from tests.harness.site import write_config
from tests.harness.waiting import until


class Cluster:
    """A service's second copy has a state folder of its own, as it would on another machine."""

    def __init__(self, spawn, folder, database_url, config, *, doubled=()):
        self._spawn, self.url = spawn, f"http://127.0.0.1:{(front := free_port())}"
        self.homes = folder, folder / "second"
        self.state_dir = folder / "state"
        shared = "[oslo_middleware]\nenable_proxy_headers_parsing = true\n"
        shared += f"[endpoints]\nportal = {self.url}/identity\n"
        self.configs = []
        for home in self.homes:
            home.mkdir(exist_ok=True)
            self.configs.append(write_config(home, database_url, shared + config))
        rackwright("db", "upgrade", "--config-file", self.configs[0])
        self.ports = {name: [free_port() for _ in range(1 + (name in doubled))] for name in SERVICES}
        self.copies, self.ended = {}, []
        self.start("portal", 0).says("Serving")
        (self.homes[1] / "state").mkdir(mode=0o700)
        shutil.copy(self.state_dir / "secret.key", self.homes[1] / "state")
        for name, ports in self.ports.items():
            for number in range(name == "portal", len(ports)):
                self.start(name, number)
        for copy in self.copies.values():
            copy.says("Serving")
        (folder / "haproxy.cfg").write_text(proxy.settings(f"127.0.0.1:{front}", self.ports))
        self.proxy = spawn("-f", folder / "haproxy.cfg", program=[proxy.program()])
        until(self.is_ready)

    def start(self, name, number):
        if before := self.copies.get((name, number)):
            self.ended.append(before)
        where = "--config-file", self.configs[number], "--listen", f"127.0.0.1:{self.ports[name][number]}"
        self.copies[name, number] = self._spawn("service", name, *where)
        return self.copies[name, number]

    def is_ready(self):
        try:
            probes = (f"{service.api.prefix}/readyz" for service in SERVICES.values())
            return all(Http(self.url).request("GET", path, expect="any").ok for path in probes)
        except OSError:
            return False

    @functools.cached_property
    def credentials(self):
        return {**clouds.find(None, self.state_dir), "auth_url": f"{self.url}/identity"}

    @functools.cached_property
    def admin(self):
        return User.sign_in(self.url, "admin", self.credentials["password"])

    @property
    def output(self):
        return "".join(each.output for each in (*self.ended, *self.copies.values()))
