"""The git states, with git itself."""

import subprocess

import pytest

pytestmark = pytest.mark.real


def git(folder, *words):
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
    return subprocess.check_output(["git", "-C", folder, *identity, *words], text=True).strip()


def commit(folder, text):
    (folder / "file").write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-qm", text)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(lab):
    git(lab.base, "init", "-qb", "main", "origin")
    commit(lab.base / "origin", "one")
    return lab.base / "origin"


def converge(lab, function, **arguments):
    results = [lab.one(function, f"test={test}", **arguments) for test in (True, False, False)]
    assert [(each["result"], bool(each["changes"])) for each in results] == [
        (None, True),
        (True, True),
        (True, False),
    ], results
    return results[1]["changes"]


@pytest.mark.parametrize("depth", [None, 1])
def test_a_copy_follows_a_branch_a_tag_and_a_commit(lab, origin, depth):
    copy, first = lab.work / "copy", git(origin, "rev-parse", "HEAD")
    git(origin, "tag", "-am", "v1", "v1")
    arguments = {"name": f"file://{origin}", "target": str(copy), "depth": depth}
    converge(lab, "git.latest", **arguments)
    second = commit(origin, "two")
    assert converge(lab, "git.latest", **arguments) == {"revision": {"old": first, "new": second}}
    assert git(copy, "status", "-sb") == "## main...origin/main"
    for rev, text in [("v1", "one"), (second[:10], "two"), ("v1", "one"), ("main", "two")]:
        converge(lab, "git.latest", rev=rev, **arguments)
        assert (copy / "file").read_text() == text
    assert "no branch or tag" in lab.one("git.latest", rev="none", **arguments)["comment"]


@pytest.mark.parametrize(("committed", "phrase"), [(True, "no fast-forward"), (False, "not committed")])
def test_local_work_is_lost_only_by_force(lab, origin, committed, phrase):
    copy = lab.work / "copy"
    arguments = {"name": str(origin), "target": str(copy)}
    converge(lab, "git.latest", **arguments)
    commit(copy, "mine") if committed else (copy / "file").write_text("mine")
    commit(origin, "theirs")
    assert phrase in lab.one("git.latest", **arguments)["comment"]
    assert (copy / "file").read_text() == "mine"
    converge(lab, "git.latest", force_reset=True, **arguments)
    assert (copy / "file").read_text() == "theirs"


@pytest.mark.parametrize("how", ["amend", "branch"])
def test_other_local_work_is_not_lost_either(lab, origin, how):
    copy = lab.work / "copy"
    arguments = {"name": f"file://{origin}", "target": str(copy), "depth": 1 if how == "amend" else None}
    converge(lab, "git.latest", **arguments)
    if how == "branch":
        git(copy, "switch", "-qc", "wip")
    (copy / "file").write_text("mine")
    git(copy, "commit", "-qam", "mine", *["--amend"] * (how == "amend"))
    commit(origin, "theirs")
    assert "no fast-forward" in lab.one("git.latest", **arguments)["comment"]
    assert (copy / "file").read_text() == "mine"


def test_a_broken_copy_does_not_lead_to_the_repository_around_it(lab, origin):
    git(lab.work, "init", "-q")
    commit(lab.work, "outer")
    (lab.work / "copy/.git").mkdir(parents=True)
    assert lab.one("git.latest", name=str(origin), target="WORK/copy", force_reset=True)["result"] is False
    assert ((lab.work / "file").read_text(), git(lab.work, "remote")) == ("outer", "")


def test_a_full_folder_is_replaced_only_by_force(lab, origin):
    lab.write("../work/copy/mine", "")
    assert "force_clone" in lab.one("git.latest", name=str(origin), target="WORK/copy")["comment"]
    converge(lab, "git.latest", name=str(origin), target="WORK/copy", force_clone=True)
    assert sorted(each.name for each in (lab.work / "copy").iterdir()) == [".git", "file"]


def test_options_are_set_and_unset(lab, origin):
    converge(lab, "git.config_set", name="user.Name", value="-Zoë, x", **{"global": True})
    assert git(origin, "config", "--global", "user.name") == "-Zoë, x"
    converge(lab, "git.config_set", name="a.B.c", multivar=["1", "2"], repo=str(origin))
    assert "all is not set" in lab.one("git.config_unset", name=r"a\..*", repo=str(origin))["comment"]
    converge(lab, "git.config_unset", name=r"a\..*", value_regex="1", repo=str(origin))
    assert git(origin, "config", "--get-all", "a.B.c") == "2"
