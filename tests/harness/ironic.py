"""A real Ironic, from its own environment, on loopback and with no other OpenStack service."""

from contextlib import contextmanager, suppress

import psutil
import pytest
import requests

from tests.harness.api import Http
from tests.harness.commands import ROOT, Daemon, free_port, run
from tests.harness.waiting import until

HOOKS = (
    "ramdisk-error,validate-interfaces,ports,architecture,memory,cpus,root-device,boot-mode,cpu-capabilities,"
    "pci-devices,accelerators,extra-hardware,parse-lldp,local-link-connection"
)
CONFIG = """[DEFAULT]
auth_strategy = noauth
rpc_transport = none
my_ip = 127.0.0.1
host = localhost
state_path = {folder}
tempdir = {folder}
enabled_hardware_types = fake-hardware
enabled_boot_interfaces = fake
enabled_deploy_interfaces = fake
enabled_network_interfaces = noop
enabled_vendor_interfaces = no-vendor
enabled_inspect_interfaces = fake,agent
[api]
host_ip = 127.0.0.1
port = {port}
[json_rpc]
host_ip = 127.0.0.1
port = {rpc_port}
[database]
connection = {database}
[dhcp]
dhcp_provider = none
[conductor]
automated_clean = false
[inspector]
require_managed_boot = false
add_ports = all
hooks = {hooks}
[service_catalog]
auth_type = none
endpoint_override = http://127.0.0.1:{port}
[oslo_concurrency]
lock_path = {folder}
"""


@contextmanager
def ironic(folder, database_url):
    """Gives a client of it, and its process."""
    programs, port = ROOT / ".venv-ironic/bin", free_port()
    if not (programs / "ironic").exists():
        pytest.skip("Ironic is not installed. Run make test-all.")
    folder.mkdir()
    database = database_url.replace("postgresql://", "postgresql+psycopg2://")
    config = folder / "ironic.conf"
    config.write_text(
        CONFIG.format(folder=folder, port=port, rpc_port=free_port(), database=database, hooks=HOOKS)
    )
    run([programs / "ironic-dbsync", "--config-file", config, "create_schema"])
    daemon, api = (
        Daemon(folder / "log", [programs / "ironic", "--config-file", config]),
        Http(f"http://127.0.0.1:{port}"),
    )

    def ready():
        assert daemon.process.poll() is None, daemon.output
        with suppress(requests.ConnectionError):
            return api.get("/v1/drivers")["drivers"]

    try:
        until(ready, limit=180)
        yield api, daemon.process
    finally:
        family = (
            psutil.Process(daemon.process.pid).children(recursive=True)
            if daemon.process.poll() is None
            else []
        )
        daemon.kill()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
