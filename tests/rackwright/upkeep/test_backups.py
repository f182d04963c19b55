"""rackwright db backup, verify, restore and copy."""

import json
import shutil
import time
import zipfile
from contextlib import closing

import pytest

from rackwright import clouds
from rackwright.upkeep import transfers
from rackwright_common.db import dumps, schema
from rackwright_common.db.database import Database
from tests.harness import servers
from tests.harness.api import User
from tests.harness.commands import command, config_of
from tests.harness.furnished import DISK, SECRETS, as_seen, furnish
from tests.harness.site import Site, load_config, write_config
from tests.harness.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A site on SQLite that has stopped, and a backup that was made while it ran."""
    with closing(Site(folder := tmp_path_factory.mktemp("original"), "")) as site:
        site.host, site.job = furnish(site)
        site.digest = site.host.desired()["digest"]
        site.seen, site.backup = as_seen(site.admin), folder / "backup.zip"
        assert "Keep a copy of" in command("db", "backup", site.backup, *config_of(folder))
    return site


@pytest.fixture
def target(tmp_path, database_url, original):
    """The options for an empty database, on a machine that has the key."""
    (tmp_path / "state").mkdir()
    shutil.copy(original.state_dir / "secret.key", tmp_path / "state")
    write_config(tmp_path, database_url)
    return config_of(tmp_path)


def check_whole(site, original):
    auth = clouds.find(None, original.state_dir)
    site.admin = admin = User.sign_in(site.url, "admin", auth["password"], {"project": {"name": "admin"}})
    assert as_seen(admin) == original.seen
    [image] = admin.get("/image/v2/images?name=disk")["images"]
    assert admin.request("GET", f"/image/v2/images/{image['id']}/file").content == DISK
    original.host.url = site.url
    assert len(original.host.get(f"/compute/v2.1/agent/workloads?digest={original.digest}")["workloads"]) == 2
    admin.enrol("new"), admin.aggregate("new")  # The ids go on.


def altered(source, path, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_a_backup_is_restored_whole_on_any_database_and_backed_up_again(
    target, original, tmp_path, database_url
):
    said = command("db", "restore", original.backup, *target)
    assert ("read back all" in said, "no key opens" in said) == (True, False)
    assert "holds data" in command("db", "restore", original.backup, *target, expect=1)
    command("db", "backup", tmp_path / "again.zip", "--with-keys", *target)
    with closing(Site(tmp_path, database_url)) as site:
        check_whole(site, original)
        assert "restored from a backup" in site.admin.result(original.job, "h")["error"]
        User(site.url, original.admin.token).get("/baremetal/v1/nodes", expect=401)
    command("db", "restore", tmp_path / "again.zip", "--state-dir", tmp_path / "third/state")
    with closing(Site(tmp_path / "third", "")) as site:
        check_whole(site, original)


def test_a_copy_is_whole_and_work_goes_on_in_it(original, tmp_path, database_url):
    shutil.copytree(original.state_dir, tmp_path / "state")
    source = "--state-dir", tmp_path / "state"
    assert "read back all" in command("db", "copy", database_url, *source)
    assert "was copied to" in command("db", "backup", tmp_path / "stale.zip", *source, expect=1)
    (tmp_path / "state/rackwright.db.copied").unlink()
    assert "holds data" in command("db", "copy", database_url, *source, expect=1)
    with closing(Site(tmp_path, database_url)) as site:
        check_whole(site, original)
        assert original.host.pillar(original.job) == {"password": SECRETS["pillar"]}
        back = "db", "copy", f"sqlite:///{tmp_path}/back.db", *config_of(tmp_path)
        assert "Stop the services first" in command(*back, expect=1)


def test_a_backup_holds_no_secret_unless_it_has_the_keys(original):
    with zipfile.ZipFile(original.backup) as content:
        text = b"".join(map(content.read, content.namelist())).decode(errors="replace")
    key = (original.state_dir / "secret.key").read_text().strip()
    assert [each for each in (*SECRETS.values(), key, original.host.token) if each in text] == []
    assert original.backup.stat().st_mode & 0o777 == 0o600
    assert "exists" in command("db", "backup", original.backup, *config_of(original.folder), expect=1)


def test_without_its_key_a_restore_is_refused_unless_the_key_is_given_up(original, tmp_path):
    restore = "db", "restore", original.backup, "--state-dir", tmp_path
    config = write_config(tmp_path, f"sqlite:///{original.state_dir}/rackwright.db")
    assert "which is not in" in command("db", "backup", tmp_path / "b.zip", "--config-file", config)
    assert "Nothing was changed" in command(*restore, expect=1)
    assert "BMC passwords (1)" in command(*restore, "--without-keys")


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("tables/nodes.jsonl", lambda data: data.partition(b"\n")[2], "The table nodes"),
        ("tables/nodes.jsonl", lambda data: data.replace(b"bmc", b"bmd"), "The table nodes"),
        ("images/", lambda data: data[1:], "does not have its checksum"),
        ("manifest.json", lambda data: data[:50], "is damaged"),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"format": 2}), "newer Rackwright"),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"revision": "9"}), "newer Rackwright"),
    ],
)
def test_a_damaged_or_newer_backup_changes_nothing(original, tmp_path, member, change, message):
    bad = altered(
        original.backup, tmp_path / "bad", lambda n, data: change(data) if n.startswith(member) else data
    )
    assert message in command("db", "restore", bad, "--state-dir", tmp_path, "--without-keys", expect=1)
    with closing(Database(load_config(tmp_path, f"sqlite:///{tmp_path}/rackwright.db"))) as db:
        assert schema.current(db) is None


def test_verify_tells_a_whole_backup_from_one_that_is_cut_short(original, tmp_path):
    assert "is whole" in command("db", "verify", original.backup)
    (tmp_path / "short").write_bytes(original.backup.read_bytes()[:-30])
    assert "cut short" in command("db", "verify", tmp_path / "short", expect=1)


def test_a_restore_that_broke_off_can_be_repeated(target, original, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(transfers, "_leave_the_past", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            command("db", "restore", original.backup, *target)
    assert "read back all" in command("db", "restore", original.backup, *target)


@servers.sqlite_only
def test_a_database_that_was_only_migrated_counts_as_empty(runtime):
    with runtime.db.read() as conn:
        assert dumps.used_table(conn) is None


def test_no_host_loses_a_workload_or_gives_up_until_the_operator_says_so(tmp_path):
    def leases():
        return [{path.stem for path in each.state_dir.glob("leases/*.json")} for each in machines]

    config, quick = config_of(tmp_path), "[DEFAULT]\nreport_interval = 1\n"
    with closing(Site(tmp_path, "", quick)) as site:
        admin, machines = site.admin, site.start_machines("same", "changed")
        flavor = admin.flavor("f", {"resources:PGPU": "1"})
        old = [admin.built(admin.create_server(flavor, host=each.name))["id"] for each in machines]
        command("db", "backup", tmp_path / "backup.zip", *config)
        new = admin.built(admin.create_server(flavor, host="changed"))["id"]
        credentials = (site.state_dir / "clouds.yaml").read_text()
        for by_mistake in (True, False):
            site.stop()
            for path in site.state_dir.glob("rackwright.db*"):
                path.unlink()
            if by_mistake:  # The server starts on an empty database.
                site.start(quick)
                time.sleep(1.5)
        command("db", "restore", tmp_path / "backup.zip", *config)
        (site.state_dir / "clouds.yaml").write_text(credentials)
        site.start(quick)
        admin = User.admin_of(site.state_dir)
        assert "differ" in until(lambda: admin.host("changed")["disabled_reason"])
        later = admin.built(admin.create_server(flavor))["id"]
        assert admin.finished(admin.execute("changed", "test.ping")) == {"changed": "succeeded"}
        assert leases() == [{old[0], later}, {old[1], new}]
        assert "differ from the restored backup: changed" in command("doctor", *config)
        command("host", "enable", "changed", "--state-dir", site.state_dir)
        until(lambda: leases()[1] == {old[1]})
        assert [each.failure for each in machines] == [None, None]
