"""TLS on the listener, and how hosts and users come to trust it."""

import socket
import ssl
import sys
import threading
from contextlib import closing

import pytest
import requests
import yaml

from rackwright.agent import membership
from rackwright.simulator import hardware
from rackwright_common.errors import SetupError
from rackwright_common.http.listener import Address
from rackwright_common.remote import RemoteError
from rackwright_common.tls import pins
from rackwright_common.tls.authority import Authority
from tests.harness import network
from tests.harness.api import Http, User
from tests.harness.commands import RACKWRIGHT, environment, run
from tests.harness.servers import sqlite_only
from tests.harness.site import Site


def secure(site):
    return site.url.replace("http:", "https:")


def join(folder, url, token, **more):
    (folder / "agent").mkdir(parents=True, exist_ok=True)
    sysfs = folder / "sys" if (folder / "sys").exists() else hardware.write(folder, hardware.L4_SERVER, 1)
    settings = membership.Settings(folder / "agent", sysfs, "h", url=url, token=token, **more)
    return membership.establish(settings, threading.Event())


@pytest.fixture
def stranger(tmp_path):
    """Another site, with a CA of its own."""
    (tmp_path / "other").mkdir()
    other = Site(tmp_path / "other", "")
    yield other
    other.close()


def test_the_ca_is_made_at_first_need_and_outlasts_a_restart(site, admin, tmp_path):
    authority = site.state_dir / "ca.pem"
    assert not authority.exists()
    token = admin.join_token()
    assert pins.pin_of(token) == pins.fingerprint(pins.certificates(authority.read_text()))
    link = join(tmp_path, secure(site), token).link
    site.stop()
    site.start()
    assert link.call("identity", "GET", "/hosts/self")["catalog"]["state"] == f"{secure(site)}/state"
    strict = ssl.create_default_context(cafile=authority)
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    address = Address.parse(site.url.removeprefix("http://"))
    with socket.create_connection((address.host, address.port)) as plain:
        strict.wrap_socket(plain, server_hostname="localhost").close()
    with pytest.raises(requests.exceptions.SSLError):
        Http(secure(site)).get("/healthz")


@sqlite_only
def test_neither_a_token_nor_a_credential_goes_to_a_server_with_another_ca(site, admin, stranger, tmp_path):
    token = admin.join_token()
    with pytest.raises(SetupError, match="so the token was not sent"):
        join(tmp_path, secure(stranger), token)
    with pytest.raises(SetupError, match="cut short"):
        join(tmp_path, secure(site), token[:-5])
    with pytest.raises(SetupError, match="--allow-plain-http"):
        join(tmp_path, "http://192.0.2.1:5050", token)
    assert join(tmp_path, secure(site), token).name == "h"
    link = membership.Settings(tmp_path / "agent", tmp_path, "h").link("secret", {"portal": secure(stranger)})
    with pytest.raises(RemoteError, match="Its CA is not trusted here"):
        link.call("portal", "GET", "/healthz")


@sqlite_only
def test_the_operators_certificate_is_checked_served_and_renewed(start_site, stranger, tmp_path):
    issuer, certificate = Authority(stranger.runtime), tmp_path / "server.pem"
    (tmp_path / "ca.crt").write_text(issuer.pem)
    config = "[ssl]\ncert_file = server.pem\nca_file = ca.crt\n"
    one, other = (issuer.issue(["127.0.0.1"]).partition("-----BEGIN PRIVATE") for _ in range(2))
    for text, why in (
        ("junk", "no certificate"),
        (one[0], "no private key"),
        (one[0] + one[1] + other[2], "not the key"),
    ):
        certificate.write_text(text)
        with pytest.raises(SetupError, match=why):
            start_site(config)
    certificate.write_text("".join(one))
    site = start_site()
    site.admin.join_token()
    site.stop()
    with pytest.raises(SetupError, match="does not verify with ca_file"):
        site.start(config.replace("ca.crt", "state/ca.pem"))
    site.start(config)
    assert (site.state_dir / "ca.pem").read_text() == issuer.pem
    assert join(tmp_path, secure(site), site.admin.join_token()).name == "h"
    for text in ("".join(other), "half written"):
        certificate.write_text(text)
        served = ssl.get_server_certificate(("127.0.0.1", int(site.url.rpartition(":")[2])))
        assert pins.certificates(served) == pins.certificates(other[0])


@pytest.mark.real
def test_another_machine_needs_tls_for_all_but_the_ramdisks_routes(spawn, tmp_path):
    state, url = tmp_path / "state", "https://10.9.0.1:5050"
    with network.private_network():
        network.ip("link add br0 type bridge", "addr add 10.9.0.1/24 dev br0", "link set br0 up")
        with closing(network.Neighbour("cable", "br0")) as other:
            other.ip("addr add 10.9.0.2/24 dev eth0")
            assert spawn("serve", "--state-dir", state, "--listen", "0.0.0.0:5050").url
            admin, there = User.admin_of(state), [*other.prefix, *RACKWRIGHT]
            machine = (
                "--state-dir",
                tmp_path / "a",
                "--sysfs-root",
                hardware.write(tmp_path, hardware.L4_SERVER, 1),
            )
            joining = "agent", *machine, "--name", "h", "--join", admin.join_token(), "--url"
            plain = url.replace("https", "http")
            assert "needs TLS" in run([*there, *joining, plain, "--allow-plain-http"], expect=1).stderr
            spawn(*joining, url, program=there)
            admin.pinned("h")

            auth = yaml.safe_load((state / "clouds.yaml").read_text())["clouds"]["rackwright"]["auth"]
            user = environment(
                OS_USERNAME="admin", OS_PASSWORD=auth["password"], OS_CACERT=str(state / "ca.pem")
            )
            for root, status, said in ((url, 0, "h: succeeded"), (plain, 1, "needs TLS")):
                env = user | {"OS_AUTH_URL": f"{root}/identity"}
                done = run([*there, "exec", "h", "test.ping"], env=env, expect=status)
                assert said in done.stdout + done.stderr
            script = f"import urllib.request as r; print(r.urlopen('{plain}/baremetal/v1').status)"
            assert (
                run(
                    [*other.prefix, sys.executable, "-c", script], env={"no_proxy": "*", "PATH": "/usr/bin"}
                ).stdout
                == "200\n"
            )
