"""cmd.run and cmd.wait."""

import os

from state_engine.shell import KEPT_AT_EACH_END
from tests.state_engine.conftest import Lab


def test_output_status_folder_and_environment(lab: Lab) -> None:
    command = "echo $A; pwd; printf 'bad \\377' >&2; exit 3"
    result = lab.one("cmd.run", name=command, cwd=str(lab.root), env=[{"A": 1}])
    assert result["changes"].pop("pid") > 0
    assert result["changes"] == {"retcode": 3, "stdout": f"1\n{lab.root}", "stderr": "bad \ufffd"}
    assert (result["result"], lab.status) == (False, 2)


def test_a_dry_run_runs_guards_and_not_the_command(lab: Lab) -> None:
    result = lab.one("cmd.run", "test=True", name="touch ran", onlyif="touch $A", env={"A": "guard"})
    assert (result["result"], result["changes"]) == (None, {"cmd": "touch ran"})
    assert [path.name for path in lab.work.iterdir()] == ["guard"]


def test_a_guard_is_false_without_its_folder(lab: Lab) -> None:
    assert lab.one("cmd.run", name="true", cwd="WORK/no", onlyif="true")["skip_watch"]
    assert lab.one("cmd.run", name="true", cwd="WORK/no")["result"] is False


def test_wait_runs_once_for_each_change(lab: Lab) -> None:
    sls = """
        WORK/conf: {file.managed: [contents: x]}
        echo wait >> log: {cmd.wait: [watch: [file: WORK/conf]]}
        echo run >> log: {cmd.run: [watch: [file: WORK/conf]]}
    """
    lab.apply(sls)
    lab.apply(sls)
    assert (lab.work / "log").read_text().split() == ["wait", "run", "run"]


def test_a_timeout_ends_the_children_too(lab: Lab) -> None:
    os.mkfifo(lab.work / "pipe")
    with os.fdopen(os.open(lab.work / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        result = lab.one("cmd.run", name="(sleep 20; echo alive) > pipe & wait", timeout=0.2)
        os.set_blocking(pipe.fileno(), True)
        assert pipe.read() == b""
    assert (result["result"], result["comment"]) == (False, "The command was stopped after 0.2 s")


def test_a_background_child_does_not_hold_up_the_run(lab: Lab) -> None:
    child = "(for i in $(seq 200); do test -e stop && exit; sleep 0.1; done; echo late)"
    result = lab.one("cmd.run", name=f"{child} & echo early")
    (lab.work / "stop").touch()
    assert (result["result"], result["changes"]["stdout"]) == (True, "early")


def test_huge_output_keeps_both_ends(lab: Lab) -> None:
    stdout = lab.one("cmd.run", name="seq 500000")["changes"]["stdout"]
    assert stdout.startswith("1\n2\n")
    assert stdout.endswith("\n500000")
    assert "bytes left out" in stdout
    assert len(stdout) < 2 * KEPT_AT_EACH_END + 100


def test_a_stateful_command_says_whether_it_changed(lab):
    results = lab.apply("""
        same: {cmd.run: [name: "echo changed=no comment=fine", stateful: true]}
        pairs: {cmd.run: [name: "echo words; echo changed=yes n=1", stateful: true]}
        json: {cmd.run: [name: "echo '{\\"changed\\": true}'", stateful: true]}
        neither: {cmd.run: [name: "echo words", stateful: true]}
    """)
    assert (results["same"]["comment"], results["same"]["changes"]) == ("fine", {})
    assert {"stdout": "words", "n": "1"}.items() <= results["pairs"]["changes"].items()
    assert (results["json"]["changes"]["changed"], results["neither"]["result"]) == (True, False)


def test_other_signs_of_success(lab):
    assert lab.one("cmd.run", name="exit 3", success_retcodes=[3])["result"] is True
    result = lab.one("cmd.run", name="cat; false", stdin="all well", success_stdout="well", hide_output=True)
    assert (result["result"], result["changes"]["stdout"]) == (True, "")
