import json
import sys

import pytest

from rackwright.simulator import hardware
from tests.harness.api import User
from tests.harness.commands import ROOT, environment, free_port, rackwright, run
from tests.harness.waiting import until


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path}/state/rackwright.db"


@pytest.fixture
def command(site):
    return lambda *arguments, **more: rackwright(*arguments, "--state-dir", site.state_dir, **more)


def test_help_loads_no_heavy_library():
    script = "import sys; from rackwright.cli import main; main.rackwright(['--help'], standalone_mode=False)"
    loaded = set(
        run([sys.executable, "-c", f"{script}; print(*sys.modules, file=sys.stderr)"]).stderr.split()
    )
    assert "rackwright.cli.user" in loaded
    assert loaded.isdisjoint(
        {"sqlalchemy", "flask", "numpy", "pydantic", "oslo_config", "requests", "rich", "yaml"}
    )


@pytest.mark.slow
def test_users_are_managed_while_the_server_runs(site, command):
    password = command("user", "create", "ada", "--project", "lab").stdout.split()[-1]
    ada = User.sign_in(site.url, "ada", password)
    ada.get("/baremetal/v1/nodes", expect=403)
    assert "whole site" in command("user", "grant", "ada", "admin", "--project", "lab").stdout
    ada.get("/baremetal/v1/nodes")
    command("user", "revoke", "ada", "admin", "--project", "lab")
    command("user", "password", "ada", "--password-stdin", input="a new password\r\n")
    User.sign_in(site.url, "ada", "a new password")
    assert "also in" in command("user", "password", "admin", "--password-stdin", input='a "#1": \\é\n').stdout
    assert User.admin_of(site.state_dir).get("/identity/v3/users?name=ada")["users"][0].keys() == {
        "id",
        "name",
        "enabled",
        "domain_id",
    }
    command("user", "disable", "ada")
    listed = {user["name"]: user for user in json.loads(command("user", "list", "--json").stdout)}
    assert (listed["ada"]["enabled"], listed["ada"]["roles"]) == (
        False,
        [{"role": "member", "project": "lab"}],
    )
    reset = command("user", "password", "ada", "--json")
    assert json.loads(reset.stdout)["password"] not in reset.stderr
    assert "already exists" in command("user", "create", "ada", expect=1).stderr
    assert "Did you mean ada?" in command("user", "delete", "adaa", expect=1).stderr
    assert "8 to 1024" in command("user", "create", "bob", "--password-stdin", input="short", expect=1).stderr


def test_a_wrong_state_folder_is_not_created(tmp_path):
    assert (
        "There is no database at"
        in rackwright("user", "list", "--state-dir", tmp_path / "no", expect=1).stderr
    )
    assert (
        "clouds.yaml: No such file"
        in rackwright("host", "list", "--state-dir", tmp_path / "no", expect=1).stderr
    )
    assert not (tmp_path / "no").exists()


@pytest.mark.slow
def test_a_host_is_admitted_enabled_and_configured(site, command, spawn, tmp_path):
    token = command("host", "token", "--expires", "5m").stdout.strip()
    sysfs = hardware.write(tmp_path / "machine", hardware.L4_SERVER, 1)
    agent = spawn(
        "agent",
        "--join",
        token,
        "--url",
        site.url,
        "--name",
        "h",
        "--sysfs-root",
        sysfs,
        "--state-dir",
        tmp_path / "a",
    )
    agent.says("rackwright host enable h")
    until(lambda: site.admin.free("h", "PGPU"))
    command("host", "disable", "h", "--reason", "[bold]fan[/bold]")
    assert "2/2 PGPU, 2/2 CUSTOM_NIC  no: [bold]fan[/bold]" in command("host", "list").stdout
    assert "Did you mean h?" in command("host", "enable", "h", "hh", expect=1).stderr
    assert not site.admin.host("h")["enabled"]

    site.write_states({"top.sls": ""})
    assert "it has never been enabled" in command("state", "apply", "*", expect=1).stderr
    command("host", "enable", "h")
    motd = f"motd:\n  file.managed:\n    - name: {tmp_path}/motd\n    - contents: hello\n"
    site.write_states(
        {
            "top.sls": "base: {'*': [motd]}",
            "motd.sls": motd,
            "bad.sls": "x:\n  cmd.run:\n    - name: exit 3\n",
        }
    )
    assert "1 state(s) would change" in command("state", "apply", "*", "--test").stdout
    assert "1 state(s) changed" in command("state", "apply", "*").stdout
    assert json.loads(command("state", "apply", "*", "--json").stdout)["hosts"]["h"]["changed"] == 0
    assert "h: failed" in command("state", "apply", "h", "bad", expect=1).stdout
    assert [job["sls"] for job in json.loads(command("job", "list", "--json").stdout)] == [
        [],
        [],
        [],
        ["bad"],
    ]
    assert command("job", "list", "--limit", "1").stdout.endswith("1 failed\n")
    assert "Joined from 127.0.0.1" in command("events", "h").stdout
    assert agent.stop() == 0
    assert "h: pending" in command("state", "apply", "h", "--timeout", "1", expect=1).stdout


def test_credentials_come_from_the_environment_or_a_clouds_file_as_people_save_it(site, tmp_path):
    saved = tmp_path / "windows.yaml"
    saved.write_bytes((site.state_dir / "clouds.yaml").read_text().replace("\n", "\r\n").encode("utf-16"))
    assert (
        "No host has joined"
        in rackwright("host", "list", env=environment(OS_CLIENT_CONFIG_FILE=str(saved))).stdout
    )
    wrong = environment(OS_AUTH_URL=f"{site.url}/identity/v3", OS_USERNAME="admin", OS_PASSWORD="wrong")
    assert "password is wrong" in rackwright("host", "list", env=wrong, expect=1).stderr
    assert (
        "ends in /identity"
        in rackwright("host", "list", env=wrong | {"OS_AUTH_URL": site.url}, expect=1).stderr
    )
    away = wrong | {"OS_AUTH_URL": f"http://127.0.0.1:{free_port()}"}
    assert "Connection refused" in rackwright("host", "list", env=away, expect=1).stderr


@pytest.mark.parametrize(
    ("generator", "sample"),
    [
        (["oslo-config-generator", "--wrap-width", "100"], "rackwright.conf.sample"),
        (["oslopolicy-sample-generator"], "policy.yaml.sample"),
    ],
)
def test_the_samples_are_current(tmp_path, generator, sample):
    program = sys.executable.rpartition("/")[0] + f"/{generator[0]}"
    run([program, *generator[1:], "--namespace", "rackwright", "--output-file", tmp_path / sample])
    assert (tmp_path / sample).read_text() == (ROOT / "etc" / sample).read_text(), "Run make samples."
