"""rackwright doctor"""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rackwright_common import processes
from rackwright_common.db import schema
from rackwright_common.tables import processes as process_rows
from tests.harness.commands import command, config_of, free_port
from tests.harness.servers import sqlite_only
from tests.harness.site import write_config

pytestmark = pytest.mark.slow


def troubles(folder, expect=1):
    """Each must say how to mend it."""
    found = json.loads(command("doctor", "--json", *config_of(folder), expect=expect))
    assert all(each["advice"] for each in found if each["status"] != "ok")
    return {
        each["check"]: f"{each['status']}: {each['message']} {each['advice']}"
        for each in found
        if each["status"] != "ok" and each["check"] != "disk"
    }


def test_a_sound_site_has_no_findings(site, admin, tmp_path):
    admin.join_token()
    assert {name: said for name, said in troubles(tmp_path, 0).items() if name != "database"} == {}


@sqlite_only
def test_each_kind_of_damage_is_found(site, admin, tmp_path, database_url):
    image = admin.upload("disk", b"data")
    admin.enrol("n", {"redfish_address": "http://127.0.0.1:9", "redfish_password": "p"})
    site.stop()
    (site.state_dir / "images" / image).unlink()
    (site.state_dir / "secret.key").write_text("")
    (tmp_path / "server.pem").write_text("not a certificate")
    write_config(
        tmp_path,
        database_url,
        f"[DEFAULT]\ntransport_url = rabbit://u:hunter2@127.0.0.1:{free_port()}/\n"
        "[ssl]\ncert_file = server.pem\n[firewall]\ndnsmasq_interface = absent0\n",
    )
    found = troubles(tmp_path)
    advice = {
        "broker": "Start RabbitMQ",
        "services": "systemctl start",
        "keys": "BMC passwords (1)",
        "certificates": "server.pem",
        "boot files": "rackwright ramdisk build",
        "images": "disk",
    }
    assert {name: said for name, said in found.items() if advice.get(name, "?") not in said} == {}
    assert (found.keys(), "hunter2" in str(found)) == (advice.keys(), False)


@sqlite_only
def test_a_clock_that_is_off_and_a_missing_service_are_named(runtime, tmp_path):
    processes.announce(runtime, "portal")
    with runtime.db.write() as conn:
        conn.execute(process_rows.update().values(machine="far", clock_ahead=-40, version="0.0.0"))
    found = troubles(tmp_path)
    assert "far is 40 s behind the database" in found["clocks"]
    assert "not version" in found["services"]
    assert "No copy runs of inventory, image" in command("doctor", *config_of(tmp_path), expect=1)


@sqlite_only
def test_a_certificate_is_named_before_it_expires(site, admin, tmp_path, database_url):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=proxy")
    write_config(tmp_path, database_url, "[ssl]\nproxy_ca_file = proxy.pem\n")
    for days, status, verdict in ((5, 0, "warning: "), (-1, 1, "failed: ")):
        times = now - timedelta(days=30), now + timedelta(days=days)
        made = x509.CertificateBuilder(name, name, key.public_key(), 1, *times).sign(key, hashes.SHA256())
        (tmp_path / "proxy.pem").write_bytes(made.public_bytes(serialization.Encoding.PEM))
        assert troubles(tmp_path, status)["certificates"].startswith(f"{verdict}{tmp_path}/proxy.pem expire")


@sqlite_only
def test_a_newer_schema_and_a_missing_database_are_explained(runtime, tmp_path):
    with runtime.db.write() as conn:
        conn.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'")
    assert "Upgrade Rackwright" in troubles(tmp_path)["schema"]
    write_config(tmp_path, f"sqlite:///{tmp_path}/absent.db")
    assert "There is no database" in troubles(tmp_path)["database"]
    assert not (tmp_path / "absent.db").exists()


@pytest.mark.real
@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_away_is_named_without_its_password(tmp_path, scheme):
    write_config(tmp_path, f"{scheme}://u:hunter2@127.0.0.1:{free_port()}/d")
    said = troubles(tmp_path)["database"]
    assert ("Start the server" in said, "hunter2" in said) == (True, False)


@pytest.mark.real
def test_a_broker_that_refuses_says_why(tmp_path, broker_url):
    command("db", "upgrade", "--config-file", write_config(tmp_path, ""))
    for url, advice in ((broker_url.replace(":guest@", ":x@"), "password"), (f"{broker_url}x", "add_vhost")):
        write_config(tmp_path, "", f"[DEFAULT]\ntransport_url = {url}\n")
        assert advice in troubles(tmp_path)["broker"]
