"""Sources on the web."""

from hashlib import sha256

import pytest

CHECKSUM = sha256(b"payload").hexdigest()


@pytest.fixture(autouse=True)
def files(lab):
    lab.write("web/file", "payload")
    lab.write("web/SUMS", f"{'0' * 64}  other\n{CHECKSUM} *file\n")


def test_a_checksum_spares_every_download_but_one(lab, web):
    arguments = {"name": "WORK/f", "source": f"{web.url}/file", "source_hash": f"sha256={CHECKSUM}"}
    changed = [
        bool(lab.one("file.managed", f"test={test}", **arguments)["changes"]) for test in (True, False, False)
    ]
    assert (changed, web.asked, (lab.work / "f").read_text()) == ([True, True, False], ["/file"], "payload")


def test_the_first_source_that_exists_is_checked_against_a_list(lab, web):
    lab.one(
        "file.managed", name="WORK/f", source=["salt://no", f"{web.url}/file"], source_hash=f"{web.url}/SUMS"
    )
    assert (lab.work / "f").read_text() == "payload"


@pytest.mark.parametrize(
    ("path", "arguments", "phrase"),
    [
        ("file", {"source_hash": "1" * 64}, f"has the sha256 checksum {CHECKSUM}"),
        ("file", {}, "needs a 'source_hash'"),
        ("none", {"skip_verify": True}, "cannot be fetched"),
    ],
)
def test_a_failed_download_leaves_the_old_file(lab, web, path, arguments, phrase):
    (lab.work / "f").write_text("old")
    source = f"{web.url}/{path}".replace("//", "//me:hunter2@")
    comment = lab.one("file.managed", name="WORK/f", source=source, **arguments)["comment"]
    assert phrase in comment
    assert "hunter2" not in comment
    assert [each.read_text() for each in lab.work.iterdir()] == ["old"]


def test_no_failure_shows_the_login_of_a_source(lab, web):
    lab.write("web/template", "{{ nothing }}")
    url, unchecked = web.url.replace("//", "//me:hunter2@"), {"name": "WORK/f", "skip_verify": True}
    keys = {"user": lab.call("grains.get", "username"), "config": "WORK/keys"}
    for result in (
        lab.one("file.managed", source=[f"{url}/none", "salt://none"], **unchecked),
        lab.one("file.managed", source=f"{url}/template", template="jinja", **unchecked),
        lab.one("ssh_auth.present", source=f"{url}/file", **keys),
    ):
        assert (result["result"], f"{web.url}/" in result["comment"]) == (False, True), result
        assert "hunter2" not in str(result)


def test_a_script_without_a_checksum_is_fetched_for_every_run(lab, web):
    for version in ("1", "2"):
        lab.write("web/script", f"#!/bin/sh\necho {version}")
        assert lab.one("cmd.script", name=f"{web.url}/script")["changes"]["stdout"] == version
