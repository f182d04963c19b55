"""rackwright init, and the units."""

import shutil
import socket

import pytest

from rackwright import assembly, options, systemd_units
from rackwright_common import key_files, systemd
from tests.harness.commands import ROOT, command, run

DATABASE = "postgresql://u:pa$$%25word@db/rackwright"


def test_the_shipped_units_are_the_generated_ones_and_cover_every_service():
    shipped = {path.name: path.read_text() for path in (ROOT / "etc/systemd").iterdir()}
    assert shipped == systemd_units.samples(), "Run make samples."
    assert {f"rackwright-{name}.service" for name in assembly.SERVICES} < shipped.keys()


def test_init_writes_a_config_that_loads_and_never_replaces_it_or_the_key(tmp_path):
    init = "init", "--root", tmp_path, "--database", DATABASE
    assert "systemctl enable --now rackwright" in command(*init, "--listen-address", "::")
    config, key = tmp_path / "etc/rackwright/rackwright.conf", tmp_path / "var/lib/rackwright/secret.key"
    conf, warnings = options.load([config], None)
    assert (conf.database.connection, conf.listen_address, warnings) == (DATABASE, "::", [])
    assert [path.stat().st_mode & 0o777 for path in (config, key, key.parent)] == [0o640, 0o600, 0o700]
    before = config.read_text(), key_files.read(key)
    assert "Kept" in command(*init)
    assert "never replaced" in command(*init, "--listen-address", "10.0.0.1", expect=1)
    assert (config.read_text(), key_files.read(key)) == before
    command("init", "--root", tmp_path / "second", "--key-file", key)
    assert key_files.read(tmp_path / "second/var/lib/rackwright/secret.key") == before[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--listen-address", "0.0.0.0:5050"], "without a port"),
        (["--database", "oracle://x/y"], "Use sqlite, postgresql or mysql"),
        (["--database", "postgresql://h/d\n[DEFAULT]"], "line break"),
        (["--transport-url", "amqp://x"], "rabbit://"),
        (["--state-dir", "/home/ada/state"], "cannot see /home"),
        (["--state-dir", "/srv/100%"], "do not suit a unit file"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, options, message):
    assert message in command("init", "--root", tmp_path, *options, expect=1)
    assert not list(tmp_path.iterdir())


@pytest.mark.real
def test_systemd_accepts_every_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed.")
    command("init", "--root", tmp_path, "--network-boot", "--state-dir", "/srv/rack wright")
    for folder in (ROOT / "etc/systemd", tmp_path / "etc/systemd/system"):
        units = [*folder.glob("*.service"), *folder.glob("*.target")]
        done = run(["systemd-analyze", "verify", "--recursive-errors=no", *units])
        assert (len(units) >= 10, done.stdout + done.stderr) == (True, "")


def test_the_watchdog_is_fed_only_while_the_process_is_well(tmp_path, monkeypatch):
    answers = [False, True]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        monkeypatch.setenv("WATCHDOG_USEC", "4000")
        with systemd.supervised(lambda: bool(answers) and answers.pop(0)):
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        assert (manager.recv(99), answers) == (b"STOPPING=1", [])
