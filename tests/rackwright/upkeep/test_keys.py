"""rackwright keys rotate and prune."""

import os
import shutil
from contextlib import closing

import pytest

from rackwright.upkeep import sealed
from rackwright_common import key_files, processes
from rackwright_common.db.columns import metadata
from rackwright_common.errors import SetupError
from rackwright_common.runtime import Runtime
from tests.harness.commands import command, config_of
from tests.harness.furnished import SECRETS, furnish
from tests.harness.servers import sqlite_only
from tests.harness.site import Site, load_config
from tests.harness.waiting import until

pytestmark = pytest.mark.slow


def test_every_secret_outlasts_a_rotation_while_the_server_runs(site, tmp_path):
    host, job = furnish(site)
    path, config = site.state_dir / "secret.key", config_of(tmp_path)
    old, desired = key_files.read(path), host.desired()
    command("db", "backup", tmp_path / "backup.zip", *config)
    assert "is now in use" in command("keys", "rotate", *config)
    assert "rackwright keys prune" in command("doctor", *config)
    assert f"Retired {old[0].id}" in command("keys", "prune", *config)
    [new] = key_files.read(path)
    opened, lost = sealed.census(site.runtime.db, [new])
    assert (opened >= 7, lost, sealed.census(site.runtime.db, old)[0]) == (True, {}, 0)
    assert (host.pillar(job), host.desired()) == ({"password": SECRETS["pillar"]}, desired)

    (tmp_path / "restored").mkdir()
    for name in (key_files.NAME, key_files.RETIRED):
        shutil.copy(site.state_dir / name, tmp_path / "restored")
    said = command("db", "restore", tmp_path / "backup.zip", "--state-dir", tmp_path / "restored")
    assert f"Secrets that the keys open: {opened}." in said


def test_no_sealed_column_is_left_out():
    named = {column for table in metadata.tables.values() for column in table.c if "sealed" in column.name}
    assert named <= {place.column for place in sealed.PLACES}


@sqlite_only
def test_no_key_is_used_or_dropped_before_every_machine_has_it(site, tmp_path, database_url, monkeypatch):
    def hand_over():
        shutil.copy(path, theirs)
        until(lambda: "differs from" not in command("doctor", *config))

    monkeypatch.setattr(processes, "INTERVAL", 0.05)
    path, config = site.state_dir / "secret.key", config_of(tmp_path)
    (theirs := tmp_path / "other/state").mkdir(parents=True)
    with pytest.raises(SetupError, match=r"Copy secret\.key here from"):
        Site(tmp_path / "other", database_url)
    shutil.copy(path, theirs)
    first = key_files.read(path)[0]
    with closing(Runtime(load_config(tmp_path / "other", database_url))) as other:
        processes.announce(other, "compute")
        assert "not used yet" in command("keys", "rotate", *config)
        assert "Not every machine has the key" in command("keys", "rotate", *config, expect=1)
        assert other.vault.open(site.runtime.vault.seal("a")) == "a"
        hand_over()
        assert "is now in use" in command("keys", "rotate", *config)
        assert other.vault.open(site.runtime.vault.seal("a")) == site.runtime.vault.open(
            other.vault.seal("a")
        )
        assert "Not every machine uses" in command("keys", "prune", *config, expect=1)
        hand_over()
        command("keys", "prune", *config)
    assert key_files.read(site.state_dir / key_files.RETIRED) == [first]


def test_a_machine_that_missed_a_rotation_does_not_start_even_if_it_is_the_first(tmp_path):
    url, config = f"sqlite:///{tmp_path}/rackwright.db", config_of(tmp_path)
    (theirs := tmp_path / "other/state").mkdir(parents=True)
    with closing(Site(tmp_path, url)) as site:
        site.admin.join_token()
    [old] = key_files.read(path := site.state_dir / key_files.NAME)
    command("keys", "rotate", *config), command("keys", "prune", *config)
    [new] = key_files.read(path)
    key_files.write(theirs / key_files.NAME, [old])
    with pytest.raises(SetupError, match=f"their key {new.id} is not in"):
        Site(theirs.parent, url)
    assert "The site uses the key" in command("keys", "rotate", *config_of(theirs.parent), expect=1)
    key_files.write(theirs / key_files.NAME, [old, new._replace(is_next=True)])
    Site(theirs.parent, url).close()
    assert key_files.read(theirs / key_files.NAME) == [new, old]


@pytest.mark.real
def test_a_key_that_root_writes_is_the_services_at_once(tmp_path):
    os.chown(tmp_path, 4711, 4712)
    key_files.write(tmp_path / key_files.NAME, [key_files.Key.new()])
    assert (tmp_path / key_files.NAME).stat()[4:6] == (4711, 4712)
