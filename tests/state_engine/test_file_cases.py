"""Runs `cases/files.yaml`: from the files `before`, the `sls` must lead to the files `after`.

A name that ends in a slash is a directory, and content that starts with `->` a link.
`NAME 0640` also gives a mode.
"""

import io
import tarfile
import zipfile

import pytest

from tests.state_engine.conftest import Lab, cases

CASES = cases("files.yaml")


def make(folder, files):
    for entry, content in files.items():
        name, _, mode = entry.partition(" 0")
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir(exist_ok=True)
        elif isinstance(content, dict):
            pack(path, content)
        elif content.startswith("->"):
            path.symlink_to(content[2:])
        else:
            path.write_bytes(content.encode())
        if mode:
            path.chmod(int(mode, 8))


def pack(path, members):
    with zipfile.ZipFile(path, "w") if path.suffix == ".zip" else tarfile.open(path, "w:gz") as archive:
        for name, text in members.items():
            if isinstance(archive, zipfile.ZipFile):
                archive.writestr(name, text)
                continue
            info = tarfile.TarInfo(name)
            if text.startswith("->"):
                info.type, info.linkname = tarfile.SYMTYPE, text[2:]
            else:
                info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))


def found(folder, expected):
    """In the form of `expected`: with its modes, and only the directories that are empty or in it."""
    given = {entry.partition(" 0")[0]: entry for entry in expected}
    files = {}
    for path in folder.rglob("*"):
        is_folder = path.is_dir() and not path.is_symlink()
        name = f"{path.relative_to(folder)}{'/' * is_folder}"
        if is_folder and name not in given and any(path.iterdir()):
            continue
        if " 0" in given.get(name, ""):
            name += f" {path.stat().st_mode & 0o7777:04o}"
        files[name] = (
            f"->{path.readlink()}" if path.is_symlink() else None if is_folder else path.read_bytes().decode()
        )
    return files


def prepare(lab: Lab, case):
    lab.configure(**{"hosts.file": str(lab.work / "hosts")})
    make(lab.work, case.get("before", {}))
    make(lab.root, case.get("tree", {}))
    lab.write("main.sls", case["sls"])
    if "pillar" in case:
        lab.set_pillar(case["pillar"])
    return case.get("after", case.get("before", {}))


def summary(results):
    assert isinstance(results, dict), results
    return {key: (each["result"] is not False, bool(each["changes"])) for key, each in results.items()}


@pytest.mark.parametrize("case", CASES)
def test_the_dry_run_predicts_the_real_one_and_a_second_changes_nothing(lab, case):
    after = prepare(lab, case)
    planned = lab.call("state.apply", "main", "test=True")
    assert found(lab.work, case.get("before", {})) == case.get("before", {})
    applied = lab.call("state.apply", "main")
    assert summary(planned) == summary(applied)
    failures = " ".join(each["comment"] for each in applied.values() if not each["result"])
    assert case["fails"] in failures if "fails" in case else not failures
    assert found(lab.work, after) == after
    if not case.get("repeats"):
        for words in (["test=True"], []):
            assert not any(
                changed for _, changed in summary(lab.call("state.apply", "main", *words)).values()
            )


@pytest.mark.real
@pytest.mark.parametrize("case", [case for case in CASES if "unlike_salt" not in case.values[0]])
def test_salt_leaves_the_same_files(lab, salt, case):
    after = prepare(lab, case)
    results = salt("state.apply", "main")
    assert all(passed for passed, _ in summary(results).values()) == ("fails" not in case), results
    assert found(lab.work, after) == after
