"""file.managed, file.directory and file.absent, in real and dry runs."""

import os
import stat
import tracemalloc
from pathlib import Path
from typing import Any

import pytest

from state_engine.files.content import MAX_DIFF_CHARACTERS, MAX_DIFF_INPUT_BYTES
from state_engine.states.file.paths import Absent
from tests.state_engine.conftest import Lab


def mode_of(path: Path) -> int:
    return stat.S_IMODE(path.stat().st_mode)


def test_a_file_is_predicted_made_and_then_left_alone(lab: Lab) -> None:
    path = lab.work / "a/b/file"
    arguments = {"name": str(path), "contents": ["one", 2], "mode": "0640", "makedirs": True}
    planned = lab.one("file.managed", "test=True", **arguments)
    assert (planned["result"], planned["changes"]) == (None, {"newfile": str(path)})
    assert not list(lab.work.iterdir())

    assert lab.one("file.managed", **arguments)["changes"] == {"diff": "New file", "mode": "0640"}
    assert (path.read_text(), mode_of(path), mode_of(path.parent)) == ("one\n2\n", 0o640, 0o750)
    again = lab.one("file.managed", **arguments)
    assert (again["result"], again["changes"]) == (True, {})


def test_an_update_replaces_the_file_behind_a_link_and_keeps_its_mode(lab: Lab) -> None:
    path = lab.work / "file"
    path.write_text("old\n")
    path.chmod(0o604)
    (lab.work / "link").symlink_to(path)
    planned = lab.one("file.managed", "test=True", name="WORK/link", contents="new")
    with path.open() as reader:
        applied = lab.one("file.managed", name="WORK/link", contents="new")
        assert reader.read() == "old\n"
    assert planned["changes"] == applied["changes"] == {"diff": "--- \n+++ \n@@ -1 +1 @@\n-old\n+new\n"}
    assert (path.read_text(), mode_of(path)) == ("new\n", 0o604)
    assert (lab.work / "link").is_symlink()


def test_a_failed_replacement_leaves_the_old_file_alone(lab: Lab, monkeypatch: pytest.MonkeyPatch) -> None:
    (lab.work / "file").write_text("old")
    modes_before_rename = []

    def fail(descriptor: int) -> None:
        modes_before_rename.append(stat.S_IMODE(os.fstat(descriptor).st_mode))
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", fail)
    result = lab.one("file.managed", name="WORK/file", contents="new", mode=440)
    assert (result["result"], modes_before_rename) == (False, [0o440])
    assert result["comment"] == f"{lab.work}/file cannot be changed: No space left"
    assert [path.read_text() for path in lab.work.iterdir()] == ["old"]


def test_the_owner_is_set_before_the_file_appears(lab: Lab, monkeypatch: pytest.MonkeyPatch) -> None:
    calls = []
    monkeypatch.setattr(os, "chown", lambda _, *owner: calls.append((owner, (lab.work / "file").exists())))
    result = lab.one("file.managed", name="WORK/file", contents="x", user=54321, group=54322)
    assert calls == [((54321, 54322), False)]
    assert result["changes"] == {"diff": "New file", "user": 54321, "group": 54322}


def test_without_replace_only_the_mode_changes(lab: Lab) -> None:
    path = lab.work / "file"
    path.write_text("mine")
    result = lab.one("file.managed", name=str(path), contents="theirs", replace=False, mode=400)
    assert (result["changes"], path.read_text(), mode_of(path)) == ({"mode": "0400"}, "mine", 0o400)


def test_a_source_is_copied_byte_for_byte(lab: Lab) -> None:
    data = b"\xef\xbb\xbf{{ x }}\r\n\xff\0"
    (lab.root / "blob").write_bytes(data)
    lab.one("file.managed", name="WORK/file", source=["salt://missing", "salt://blob"])
    assert (lab.work / "file").read_bytes() == data


def test_context_overrides_defaults(lab: Lab) -> None:
    lab.write("t", "{{ a }} {{ b }} {{ grains.id }} {{ source }}\n")
    variables = {"defaults": {"a": 1, "b": {"x": 1}}, "context": {"b": {"y": 2}}}
    lab.one("file.managed", name="WORK/file", source="salt://t", template="jinja", **variables)
    assert (lab.work / "file").read_text() == "1 {'y': 2} web1 salt://t\n"


@pytest.mark.parametrize(
    ("old", "arguments", "ending"),
    [
        pytest.param(b"secret", {"show_changes": False}, "<show_changes=False>", id="hidden"),
        pytest.param(b"\0", {}, "<binary content>", id="binary"),
        pytest.param(b"x" * (MAX_DIFF_INPUT_BYTES + 1), {}, "<too large for a diff>", id="many bytes"),
        pytest.param(b"x\n" * 6000, {}, "<too large for a diff>", id="many lines"),
        pytest.param(b"x" * 200_000, {}, "characters left out]", id="long diff"),
    ],
)
def test_diffs_are_bounded(lab: Lab, old: bytes, arguments: dict[str, Any], ending: str) -> None:
    (lab.work / "file").write_bytes(old)
    diff = lab.one("file.managed", name="WORK/file", contents="new", **arguments)["changes"]["diff"]
    assert diff.endswith(ending)
    assert len(diff) < MAX_DIFF_CHARACTERS + 100
    assert (lab.work / "file").read_text() == "new\n"


@pytest.mark.parametrize("test", ["test=True", "test=False"])
@pytest.mark.parametrize(
    ("arguments", "comment"),
    [
        ({"name": "WORK/no/file"}, "makedirs is not set"),
        ({"name": "WORK"}, "is a directory, not a file"),
        ({"user": "no-such-user"}, "user no-such-user does not exist"),
        ({"group": "no-such-group"}, "group no-such-group does not exist"),
        ({"source": "salt://missing"}, "No source salt://missing"),
        ({"source": "salt://link"}, "outside the file roots"),
        ({"source": "salt://broken", "template": "jinja"}, "broken:2: Jinja: 'x' is undefined"),
    ],
)
def test_dry_and_real_runs_fail_alike(lab: Lab, test: str, arguments: dict[str, Any], comment: str) -> None:
    (lab.root / "link").symlink_to(lab.base / "minion")
    lab.write("broken", "fine\n{{ x }}")
    result = lab.one("file.managed", test, **{"name": "WORK/file", **arguments})
    assert (result["result"], lab.status) == (False, 2)
    assert comment in result["comment"]
    assert not list(lab.work.iterdir())


def test_a_dry_run_counts_on_what_earlier_states_would_do(lab: Lab) -> None:
    (lab.work / "old").mkdir()
    (lab.work / "old/file").write_text("same\n")
    sls = """
        remove: {file.absent: [name: WORK/old]}
        orphan: {file.managed: [name: WORK/old/other]}
        remake: {file.directory: [name: WORK/old]}
        refill: {file.managed: [name: WORK/old/file, contents: same]}
        skipped: {cmd.run: [name: exit 1, creates: WORK/old/file]}
        command: {cmd.run: [name: mkdir made, cwd: WORK/old]}
        hopeful: {file.managed: [name: WORK/old/made/file]}
    """
    planned, applied = lab.apply(sls, "test=True"), lab.apply(sls)
    assert [each["result"] for each in planned.values()] == [None, False, None, None, True, None, None]
    assert [each["result"] for each in applied.values()] == [True, False, True, True, True, True, True]
    assert [bool(each["changes"]) for each in planned.values()] == [
        bool(each["changes"]) for each in applied.values()
    ]


def test_a_directory_is_made_and_kept_in_its_mode(lab: Lab) -> None:
    path = lab.work / "a/b"
    made = lab.one("file.directory", name=str(path), makedirs=True, mode=750)
    assert (made["changes"], mode_of(path)) == ({str(path): {"directory": "new"}}, 0o750)
    changed = lab.one("file.directory", name=str(path), mode=700)
    assert (changed["changes"], mode_of(path)) == ({str(path): {"mode": "0700"}}, 0o700)
    assert lab.one("file.directory", name=str(path), mode=700)["changes"] == {}


def test_absent_removes_links_and_not_their_targets(lab: Lab) -> None:
    (lab.work / "kept").mkdir()
    (lab.work / "kept/file").touch()
    (lab.work / "tree").mkdir()
    for link, target in [("link", "kept"), ("tree/link", "kept"), ("dangling", "nothing")]:
        (lab.work / link).symlink_to(lab.work / target)
    lab.apply("x: {file.absent: [names: [WORK/link/, WORK/tree, WORK/dangling, WORK/never]]}")
    assert lab.status == 0
    assert sorted(path.name for path in lab.work.rglob("*")) == ["file", "kept"]


@pytest.mark.parametrize("name", ["/", "//", "/."])
def test_absent_cannot_be_made_for_the_root(name: str) -> None:
    with pytest.raises(ValueError, match="does not remove"):
        Absent(name=name)


def test_check_cmd_sees_the_new_content_before_the_file_does(lab):
    (lab.work / "file").write_text("good\n")
    assert lab.one("file.managed", name="WORK/file", contents="bad", check_cmd="grep good")["result"] is False
    assert (lab.work / "file").read_text() == "good\n"
    assert lab.one("file.managed", name="WORK/file", contents="good too", check_cmd="grep good")["changes"]


def test_a_huge_file_is_never_held_in_memory(lab):
    for path in (lab.root / "big", lab.work / "file"):
        with path.open("wb") as file:
            file.truncate(50 * 2**20 + len(path.name))
    tracemalloc.start()
    try:
        assert lab.one("file.managed", name="WORK/file", source="salt://big")["changes"]
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a link away.")
@pytest.mark.parametrize("owner", [0, 4000])
def test_a_users_link_is_followed_only_to_what_that_user_owns(lab, owner):
    lab.write("../work/real/file", "old")
    os.chown(lab.work / "real", owner, owner)
    (lab.work / "link").symlink_to("real")
    os.lchown(lab.work / "link", 4000, 4000)
    results = lab.apply("""
        WORK/link/new: file.managed
        WORK/link: {file.directory: [clean: true, mode: 750]}
    """)
    assert [each["result"] for each in results.values()] == [bool(owner)] * 2
    assert [each.name for each in (lab.work / "real").iterdir()] == ([] if owner else ["file"])


def test_a_new_content_keeps_the_users_attributes(lab):
    (path := lab.work / "f").write_text("old")
    os.setxattr(path, "user.origin", b"x")
    lab.one("file.managed", name="WORK/f", contents="new")
    assert (path.read_text(), os.getxattr(path, "user.origin")) == ("new\n", b"x")
