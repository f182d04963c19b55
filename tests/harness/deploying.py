"""A site that can deploy simulated machines."""

import functools
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from rackwright.bundles import MARK
from rackwright.simulator import disks, hardware
from tests.harness.waiting import until

IMAGE = disks.image(300_000)
SMALL = hardware.Model("small", cpus=2, memory_gb=8, disk_gb=100)


def stock(admin):
    for name in ("ipa.kernel", "ipa.initramfs", "ipa.bootloader"):
        admin.upload(name, name.encode() * 1000)
    admin.upload("linux", IMAGE)
    admin.put("/identity/bundles/x86_64", data=MARK)


@contextmanager
def serving(folder, files, address="127.0.0.1"):
    """A plain web server."""
    (folder := folder / "web").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    with ThreadingHTTPServer(
        (address, 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{address}:{server.server_port}"
        finally:
            server.shutdown()


def available(admin, rack, name, **fields):
    machine = rack.add(name, SMALL)
    admin.enrol(name, machine.driver_info, **fields)
    admin.provision(name, "manage", "manageable")
    admin.provision(name, "provide", "available")
    return machine


def order(admin, name, expect=202, **terms):
    path = f"/baremetal/v1/nodes/{name}/deployment"
    return admin.request("POST", path, {"image": "linux", **terms}, expect=expect).text


def ask(admin, name, verb, expect=202, **terms):
    path = f"/baremetal/v1/nodes/{name}/states/provision"
    return admin.request("PUT", path, {"target": verb, **terms}, expect=expect).text


def deploy(admin, name, state="active", **terms):
    order(admin, name, **terms)
    return admin.node_in(name, state)


def change(admin, name, **fields):
    patch = [{"op": "add", "path": f"/{key}", "value": value} for key, value in fields.items()]
    return admin.patch(f"/baremetal/v1/nodes/{name}", patch)


def progress(admin, name):
    listed = admin.get("/baremetal/v1/deployments")["deployments"]
    return next(each for each in listed if each["node_name"] == name)


def joined(admin, name, stage="joined"):
    until(lambda: progress(admin, name)["stage"] == stage)
    return admin.host(name)


class Hold:
    """Stops a simulated machine at the `number`th thing of this name, before or after it has happened."""

    def __init__(self, name, *, after=False, number=1):
        self._name, self._after, self._left = name, after, number
        self.reached, self.release = threading.Event(), threading.Event()

    @contextmanager
    def __call__(self, name):
        self._left -= name == self._name
        is_it = name == self._name and self._left == 0
        if is_it and not self._after:
            self._wait()
        yield
        if is_it and self._after:
            self._wait()

    def _wait(self):
        self.reached.set()
        self.release.wait(120)

    @contextmanager
    def meanwhile(self):
        assert self.reached.wait(60)
        try:
            yield
        finally:
            self.release.set()
