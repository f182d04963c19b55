"""Roots in folders and in git, and the snapshots that hosts fetch."""

import base64
import shutil

import pytest

from rackwright_common.host.link import Link
from state_api.host.tree_cache import TreeCache
from tests.harness.commands import run
from tests.harness.servers import sqlite_only
from tests.harness.site import write_files


def tree_of_next_job(admin, host):
    admin.apply_states(host.name)
    manifest = host.get(f"/state/v1/agent/trees/{host.run_job()['tree_digest']}")["environments"]

    def text(entry):
        [content] = host.post("/state/v1/agent/files", {"digests": [entry[:64]]})["files"].values()
        return base64.b64decode(content).decode()

    return {env: {name: text(entry) for name, entry in files.items()} for env, files in manifest.items()}


@sqlite_only
def test_the_first_root_wins_and_repository_files_and_link_loops_are_left_out(start_site, tmp_path):
    write_files(tmp_path, {name: name for name in ("a/x.sls", "b/x.sls", "b/y.sls", "b/.git/config")})
    (tmp_path / "a/loop").symlink_to(".")
    admin = start_site("[state]\nfile_roots = a, b\n").admin
    assert tree_of_next_job(admin, admin.add_host("h")) == {"base": {"x.sls": "a/x.sls", "y.sls": "b/y.sls"}}


@pytest.mark.slow
@sqlite_only
def test_each_job_fetches_its_refs_and_commands_outlast_a_repository_that_is_away(site, admin, tmp_path):
    def git(*words):
        run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *words], cwd=tmp_path / "repo")

    def commit(files):
        write_files(tmp_path / "repo", files)
        git("add", "--all")
        git("commit", "-m", "change")

    (tmp_path / "repo").mkdir()
    git("init", "--initial-branch=main")
    commit({"salt/a.sls": "one", "pillar/top.sls": "base: {'*': [p]}", "pillar/p.sls": "from: git"})
    git("tag", "v1")
    url, host = f"file://{tmp_path}/repo", admin.add_host("h")
    (site.state_dir / "master").write_text(
        f"file_roots:\n  base: ['{url}#main:salt']\n  prod: ['{url}#v1:salt']\n"
        f"pillar_roots:\n  base: ['{url}#:pillar']\n"
    )
    assert tree_of_next_job(admin, host) == {"base": {"a.sls": "one"}, "prod": {"a.sls": "one"}}
    (tmp_path / "repo/salt/a.sls").unlink()
    commit({"salt/b.sls": "two"})
    assert tree_of_next_job(admin, host) == {"base": {"b.sls": "two"}, "prod": {"a.sls": "one"}}
    with site.options("state", master_config=str(tmp_path / "whole")):
        (tmp_path / "whole").write_text(
            f"file_roots: {{base: ['{url}/#v1']}}\npillar_roots: {{base: ['{url}#main:pillar']}}"
        )
        assert "is in the pillar" in admin.refusal(409, "POST", "/state/v1/jobs", {"target": "h"})
    shutil.rmtree(tmp_path / "repo")
    assert f"Cannot fetch {url}#main:salt" in admin.refusal(409, "POST", "/state/v1/jobs", {"target": "h"})
    job = admin.post("/state/v1/jobs", {"target": "h", "function": "pillar.items"})
    assert "trees of the one before it" in job["warning"]
    assert host.pillar(host.begin()["uuid"]) == {"from": "git"}
    assert "last fetch" in admin.post("/state/v1/jobs", {"target": "h", "function": "test.ping"})["warning"]


@sqlite_only
def test_a_host_fetches_only_the_files_that_it_lacks_or_that_are_damaged(site, admin, tmp_path):
    host, fetched = admin.add_host("h"), []

    class Counting(Link):
        def call(self, service, method, path, body=None):
            fetched.extend(body["digests"] if body else ())
            return super().call(service, method, path, body)

    def fetches():
        fetched.clear()
        admin.apply_states()
        cache = TreeCache(tmp_path, Counting(host.token, {"state": f"{site.url}/state"}))
        with cache.laid_out(host.run_job()["tree_digest"]) as roots:
            assert run(["sh", "-c", "./run.sh"], cwd=roots["base"][0]).stdout == "ran\n"
        return len(fetched)

    site.write_states({"a.sls": "a", "same.sls": "a", "b.sls": "b", "run.sh": "echo ran"})
    (site.state_dir / "states/run.sh").chmod(0o755)
    assert [fetches(), fetches()] == [3, 0]
    site.write_states({"b.sls": "changed"})
    assert fetches() == 1
    next((tmp_path / "files").iterdir()).write_text("torn")
    assert fetches() == 1


@sqlite_only
def test_a_master_file_that_cannot_be_followed_says_why(site, admin):
    admin.add_host("h")
    for text, why in {
        "file_roots: [/srv/salt]": "file_roots",
        "file_roots:\n  ../up: [a]": "environment named",
        "file_roots:\n  base: [missing]": "No such file",
        "pillar_opts: false\npilar_roots: {}": "pilar_roots. Did you mean pillar_roots?",
        "gitfs_remotes: [https://example.org/r.git]": "URL#REF:FOLDER",
        "nodegroups:\n  a: {b: c}": "nodegroup a",
        "a: b\n\tc": "master:2",
    }.items():
        (site.state_dir / "master").write_text(text)
        assert why in admin.refusal(409, "POST", "/state/v1/jobs", {"target": "h"})
