"""`rackwright-call`: its configuration, functions, output and exit codes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from state_engine import config
from state_engine.cli import main
from state_engine.grains import system_grains
from state_engine.lock import run_lock
from tests.state_engine.conftest import Lab


def test_the_process_prints_only_json_and_writes_only_its_lock(lab: Lab) -> None:
    lab.write("web/init.sls", "hello: {cmd.run: [name: echo hi]}")
    before = set(lab.base.rglob("*"))
    command = [sys.executable, "-m", "state_engine", *lab.command("state.apply", "web")]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    [(key, result)] = json.loads(done.stdout)["local"].items()
    assert (key, result["__sls__"], done.stderr) == ("cmd_|-hello_|-echo hi_|-run", "web", "")
    assert " ".join(result) == "name changes result comment __sls__ __id__ __run_num__ start_time duration"
    assert set(lab.base.rglob("*")) - before == {lab.base / "cache", lab.base / "cache/state.lock"}


def test_termination_keeps_the_results_so_far_and_lets_the_command_tidy_up(lab: Lab) -> None:
    sls = """
        first: test.nop
        second: {cmd.run: [name: "trap 'touch tidy; exit' TERM; sleep 1; kill -TERM $PPID; sleep 20 & wait"]}
        third: test.nop
    """
    lab.write("main.sls", sls)
    command = [sys.executable, "-m", "state_engine", *lab.command("state.apply", "main")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")
    results = [(each["__id__"], each["result"]) for each in json.loads(done.stdout)["local"].values()]
    assert results == [("first", True), ("second", False)]
    assert (lab.work / "tidy").exists()


def test_a_tree_without_jinja_loads_neither_jinja_nor_package_metadata(lab: Lab) -> None:
    lab.write("main.sls", "a: test.nop")
    script = "import sys; from state_engine.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *lab.command("state.apply", "main")]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "state_engine.states.test" in modules
    assert not {"jinja2", "importlib.metadata"} & set(modules)


def test_no_top_match_is_a_failed_result(lab: Lab) -> None:
    lab.write("top.sls", "base: {'db*': [main]}")
    assert lab.call("state.highstate")["no_|-states_|-states_|-None"]["result"] is False
    assert lab.status == 2


def test_flags_override_the_configuration(lab: Lab) -> None:
    (lab.work / "top.sls").write_text("base: {db1: [a, b]}")
    assert lab.call("state.show_top", "--id", "db1", "--file-root", str(lab.work)) == {"base": ["a", "b"]}


def test_text_is_the_default_and_a_failure_exits_with_1(lab: Lab) -> None:
    lab.write("main.sls", "a: test.fail_without_changes")
    assert main(["--local", "-c", str(lab.base), "state.sls", "main"]) == 1
    assert lab.capsys.readouterr().out.startswith("failed    test.fail_without_changes  a  (main)\n")


def test_a_master_is_refused(lab: Lab) -> None:
    assert main(["-c", str(lab.base), "test.ping"]) == 1
    assert "--local" in lab.capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["state.aply"], "Did you mean 'state.apply'?"),
        (["state.apply", "tset=True"], "Did you mean 'test'?"),
        (["state.apply", "test=Ture"], "True or False"),
        (["state.apply", "pillar={a"], "must be a mapping"),
        (["state.apply", "a", "b"], "commas"),
        (["state.apply", ""], "empty"),
        (["state.sls"], "empty"),
        (["state.highstate", "a"], "too many positional"),
        (["state.apply", "web.sls"], "Leave out '.sls'"),
    ],
)
def test_bad_calls(lab: Lab, words: list[str], message: str) -> None:
    [error] = lab.call(*words)
    assert message in error
    assert lab.status == 1


def test_lowstate_shows_numbers_and_added_requisites(lab: Lab) -> None:
    lab.write("top.sls", "base: {'*': [main]}")
    lab.write("main.sls", "a: test.nop\nb: {test.nop: [names: [x], require_in: [a], order: last]}")
    common = {"state": "test", "fun": "nop", "__sls__": "main", "__env__": "base"}
    assert lab.call("state.show_lowstate") == [
        {**common, "__id__": "a", "name": "a", "order": 10000, "require": [{"test": "b"}]},
        {**common, "__id__": "b", "name": "x", "order": 1010100.0001, "require_in": ["a"]},
    ]


def test_environments_have_their_own_roots(lab: Lab) -> None:
    lab.configure(
        file_roots={"dev": [str(lab.root / "dev")], "base": [str(lab.root / "none"), str(lab.root)]}
    )
    lab.write("top.sls", "base: {'*': [a]}")
    lab.write("a.sls", "a: test.nop")
    lab.write("dev/top.sls", "dev: {'*': [a]}\nbase: {'*': [ignored]}")
    lab.write("dev/a.sls", "b: test.nop")
    assert [(low["__env__"], low["name"]) for low in lab.call("state.show_lowstate")] == [
        ("base", "a"),
        ("dev", "b"),
    ]


def test_a_chain_may_be_longer_than_the_recursion_limit(lab: Lab) -> None:
    last = sys.getrecursionlimit() + 500
    sls = "".join(f"s{n}: {{test.nop: [require: [s{n + 1}]]}}\n" for n in range(last))
    assert list(lab.apply(f"{sls}s{last}: test.nop")) == [f"s{n}" for n in range(last, -1, -1)]


def test_a_flood_of_errors_is_cut_short(lab: Lab) -> None:
    lab.write("main.sls", "".join(f"s{n}: {{test.nop: [require: [gone{n}]]}}\n" for n in range(150)))
    errors = lab.call("state.apply", "main")
    assert (len(errors), errors[-1]) == (101, "50 more errors are not shown.")


def test_runs_do_not_overlap(lab: Lab) -> None:
    lab.write("main.sls", "WORK/file: file.managed")
    with run_lock(lab.base / "cache/state.lock", wait=False):
        assert "in progress" in lab.call("state.apply", "main")[0]
        assert (lab.status, list(lab.work.iterdir())) == (1, [])
    lab.call("state.apply", "main", "queue=True")
    assert (lab.work / "file").exists()


def test_a_missing_default_configuration_is_fine(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setattr(config, "DEFAULT_FOLDER", tmp_path / "none")
    assert config.load_config(None).file_roots == {"base": [Path("/srv/salt")]}


def test_a_missing_named_folder_is_refused(lab: Lab) -> None:
    assert "does not exist" in lab.call("-c", str(lab.base / "none"), "test.ping")[0]


def test_yaml_configuration_with_drop_ins_and_grains(lab: Lab) -> None:
    (lab.base / "minion").write_text("master: ignored\nid: first\ngrains: {os: Mine}")
    (lab.base / "minion.d").mkdir()
    (lab.base / "minion.d/id.conf").write_text("id: second")
    (lab.base / "grains").write_text("role: web")
    grains = lab.call("grains.items")
    assert (grains["id"], grains["os"], grains["role"]) == ("second", "Mine", "web")
    assert grains["num_cpus"] > 0


def test_a_configured_dry_run_holds_unless_overridden(lab: Lab) -> None:
    lab.configure(test=True)
    assert lab.one("test.succeed_with_changes")["result"] is None
    assert lab.one("test.succeed_with_changes", "test=False")["result"] is True


def test_a_malformed_option_is_named(lab: Lab) -> None:
    lab.configure(file_roots={"base": "/srv/salt"})
    assert "'file_roots' must give a list" in lab.call("test.ping")[0]


def test_a_derived_system_joins_its_family() -> None:
    grains = system_grains({"ID": "pop", "NAME": "Pop", "ID_LIKE": "ubuntu debian", "VERSION_ID": "22.04"})
    assert (grains["os"], grains["os_family"], grains["osmajorrelease"]) == ("Pop", "Debian", 22)


def test_without_strict_a_slip_is_a_warning_and_an_unknown_function_fails_alone(lab):
    lab.configure(strict=False)
    results = lab.apply("a: {test.nop: [unles: x]}\nb: test.none\nc: test.nop")
    assert [each["result"] for each in results.values()] == [True, False, True]


def test_what_salt_passes_in_silence_gets_a_warning(lab):
    lab.write(
        "main.sls", "a:\n  test.nop:\n    - colour: red\n    - comment: x\n    - comment: y\n    - false"
    )
    command = [sys.executable, "-m", "state_engine", *lab.command("state.apply", "main")]
    warnings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert sorted(re.findall(r"warning: (main.sls:\d)", warnings)) == [
        "main.sls:3",
        "main.sls:5",
        "main.sls:6",
    ]


def test_words_become_values_only_where_that_is_plain(lab):
    reply = lab.call("test.arg", "1", "0644", "1.10", "a: b", "[1]", "yes", "k={a: 1}", "c=x=y", "q='1'")
    assert reply == {
        "args": [1, "0644", "1.10", "a: b", [1], True],
        "kwargs": {"k": {"a": 1}, "c": "x=y", "q": "1"},
    }


def test_a_command_has_a_shell_and_hands_on_its_status(lab):
    assert (lab.call("cmd.run", "echo a | tr a b; exit 3"), lab.status) == ("b", 3)


def test_a_grain_is_kept(lab):
    lab.call("grains.append", "tags", "gpu")
    lab.call("grains.append", "tags", "[gpu, ib]")
    assert lab.call("grains.get", "tags") == ["gpu", "ib"]


@pytest.mark.parametrize(
    ("flags", "start", "lines"),
    [
        (["--state-output", "terse"], "unchanged test.nop", 3),
        (["--state-verbose=False", "--state-output=mixed"], "changed ", 2),
        (["--out", "json", "--out-indent", "-1"], '{"local": ', 1),
        (["--out", "yaml"], "local:", 24),
        (["--out", "quiet"], "", 0),
    ],
)
def test_forms_of_output(lab, flags, start, lines):
    lab.write("main.sls", "a: test.nop\nb: test.succeed_with_changes")
    assert main(["--local", "-c", str(lab.base), *flags, "state.apply", "main"]) == 0
    text = lab.capsys.readouterr().out
    assert (text[: len(start)], len(text.splitlines())) == (start, lines)


def test_the_lock_does_not_depend_on_the_cache(tmp_path):
    one, other = (config.load_config(tmp_path, {"cachedir": each}) for each in ("/a", "/b"))
    assert one.lock_file == other.lock_file


def test_a_state_may_start_a_run_and_fails_with_it(lab):
    lab.write("inner.sls", "a: test.fail_without_changes")
    result = lab.apply("outer: {module.run: [state.apply: [inner]]}")["outer"]
    assert (result["result"], list(result["changes"]["state.apply"])) == (
        False,
        ["test_|-a_|-a_|-fail_without_changes"],
    )


def test_one_id_calls_no_listener_outside_it(lab):
    lab.write("main.sls", "a: test.succeed_with_changes\nb: {cmd.wait: [name: 'true', listen: [a]]}")
    assert [each["__id__"] for each in lab.call("state.sls_id", "a", "main").values()] == ["a"]


def test_a_template_that_a_state_rewrites_is_read_again(lab):
    lab.write("t", "old")
    use = "{file.managed: [source: 'salt://t', template: jinja]}"
    lab.apply(f"WORK/a: {use}\n{lab.root}/t: {{file.managed: [contents: new]}}\nWORK/b: {use}")
    assert (lab.work / "b").read_text() == "new\n"


def test_output_that_cannot_be_saved_is_printed_and_fails(lab):
    assert (lab.call("--out-file", str(lab.work / "none/out"), "test.ping"), lab.status) == (True, 1)
