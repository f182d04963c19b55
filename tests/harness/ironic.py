"""A real Ironic, from its own environment, on loopback and with no other OpenStack service."""

from contextlib import contextmanager, suppress

import psutil

from tests.harness.api import Http
from tests.harness.commands import Daemon, free_port, peer, run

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
    program, port = peer("ironic", "ironic"), free_port()
    folder.mkdir()
    database = database_url.replace("postgresql://", "postgresql+psycopg2://")
    config = folder / "ironic.conf"
    config.write_text(
        CONFIG.format(folder=folder, port=port, rpc_port=free_port(), database=database, hooks=HOOKS)
    )
    run([peer("ironic-dbsync", "ironic"), "--config-file", config, "create_schema"])
    daemon = Daemon(folder / "log", [program, "--config-file", config])
    api = Http(f"http://127.0.0.1:{port}")
    try:
        daemon.answers(lambda: api.get("/v1/drivers")["drivers"])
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
