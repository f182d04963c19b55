"""What holds for every command."""

import csv
import io
import json
import shlex

import click
import pytest
from click.testing import CliRunner

from rackwright.cli import examples, output
from rackwright.cli.main import rackwright as root
from tests.harness.api import H100
from tests.harness.commands import command
from tests.harness.waiting import until

# These run until they are stopped, or their output is another program's.
WITHOUT_JSON = {"agent", "completion", "demo", "run", "serve", "service"}


def leaves(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        each = group.get_command(context, name)
        if isinstance(each, click.Group):
            yield from leaves(each, (*path, name))
        if not each.hidden and getattr(each, "invoke_without_command", True):
            yield " ".join((*path, name)), each


def test_each_has_json_and_an_example_that_it_takes(tmp_path, monkeypatch):
    found = dict(leaves(root))
    assert {
        path for path, each in found.items() if not any("--json" in p.opts for p in each.params)
    } == WITHOUT_JSON
    monkeypatch.chdir(tmp_path)
    (tmp_path / "machines.xlsx").touch()
    for path, each in found.items():
        assert f"rackwright {path}" in each.epilog
        for line in examples.of(each, path):
            words = shlex.split(line.removeprefix(path).partition(" >")[0].partition(" |")[0])
            each.make_context(path, words)


@pytest.fixture
def printed(shared_site):
    def run(*words):
        done = CliRunner().invoke(
            root, [*words, "--state-dir", shared_site.state_dir], catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_a_command_that_acts_prints_only_json_on_stdout(shared_site, printed):
    shared_site.admin.add_host("acted-on")
    assert json.loads(printed("host", "disable", "acted-on", "--json"))[0]["enabled"] is False
    assert json.loads(printed("host", "drain", "acted-on", "--json")) == {"host": "acted-on", "done": True}
    assert json.loads(printed("node", "show", "acted-on", "--json"))["condition"] == "off duty"
    assert "acted-on" not in printed("node", "list", "--condition", "ready")


def test_the_spellings_without_a_verb_still_work(printed):
    assert (
        printed("quota", "admin", "--gpus", "3")
        == printed("quota", "show", "admin")
        == printed("quota", "admin")
    )
    assert printed("queue") == printed("queue", "list") == "Nothing waits.\n"
    assert printed("usage", "--json") == printed("usage", "show", "--json")
    assert printed("events", "admin") == printed("event", "list", "admin")
    assert "Let a lease expire" in command("renew", "--help")
    assert " explain " not in command("--help")


def test_csv_holds_no_formula(shared_site, printed):
    racks = ["=cmd|' /c calc'!A1", " +1+1", "-1+1", "@SUM(A1)", "a;=1", "3/4", "-7", 'plain, "quoted"\nrack']
    for number, rack in enumerate(racks):
        shared_site.admin.enrol(f"csv-{number}", extra={"rack": rack})
    rows = csv.DictReader(io.StringIO(printed("node", "list", "--csv")))
    shown = [row["Rack"] for row in rows if row["Node"].startswith("csv-")]
    assert shown == [*(f"'{rack}" for rack in racks[:4]), "a;'=1", "'3/4", "-7", 'plain, "quoted"\\nrack']


def test_names_are_completed_from_the_server(shared_site, monkeypatch):
    def completed(words):
        environment = {"_RACKWRIGHT_COMPLETE": "bash_complete", "COMP_WORDS": words}
        environment["COMP_CWORD"] = str(len(words.split()) - 1)
        return CliRunner().invoke(root, prog_name="rackwright", env=environment).stdout.split()

    shared_site.admin.add_host("completed")
    assert "_RACKWRIGHT_COMPLETE=bash_complete" in command("completion", "bash")
    assert completed("rackwright quota sh") == ["plain,show"]
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(shared_site.state_dir / "clouds.yaml"))
    assert completed("rackwright host drain compl") == ["plain,completed"]
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", "/nowhere")
    assert completed("rackwright host drain compl") == []


def test_a_misspelt_verb_is_named():
    assert "No such command 'shwo'" in command("quota", "shwo", "admin", expect=2)


def test_a_long_table_is_laid_out_as_a_short_one(capsys):
    def lines(count):
        output.print_table(("Name", "Note"), [("node-a", None)] * count, indent=2)
        return capsys.readouterr().out.splitlines()

    assert lines(1000)[:3] == lines(2)


def test_what_people_try_by_habit_works_or_says_what_does(shared_site, printed):
    where = "--state-dir", shared_site.state_dir
    assert "Use 'openstack flavor list'" in command("flavor", "list", "--long", expect=2)
    assert "Use 'rackwright accelerators'" in command("gpu", "list", expect=2)
    assert "cmd.run 'df -h'" in command("exec", *where, "*", "--", "df", "-h", expect=2)
    assert printed("quota") == printed("quota", "show") == printed("quota", "show", "admin")
    assert "Name the project" in command("quota", "--gpus", "1", *where, expect=2)
    assert printed("node", "list", "--condition", "off-duty") == printed(
        "node", "list", "--condition", "off duty"
    )


def test_a_machine_is_shown_with_its_servers_and_who_holds_each_device(shared_site, printed):
    admin = shared_site.admin
    admin.add_host("shown-01", cpus=8, gpus=[H100, H100])
    server = admin.create_server(admin.flavor("shown", {"resources:PGPU": 1}), name="trainer")
    until(lambda: "held by trainer" in printed("accelerators", "list"))
    shown = printed("host", "show", "shown-01")
    assert shown == printed("node", "show", "shown-01")
    assert ("Servers:   trainer" in shown, shown.count("held by trainer"), shown.count("not held")) == (
        True,
        1,
        1,
    )
    assert printed("server", "show", server).startswith("trainer (")
    assert "Did you mean shown-01?" in command(
        "node", "show", "shown-1", "--state-dir", shared_site.state_dir, expect=1
    )
    [row] = [
        row
        for row in csv.DictReader(io.StringIO(printed("host", "list", "--csv")))
        if row["Host"] == "shown-01"
    ]
    assert (row["PGPU free"], row["PGPU capacity"], row["VCPU capacity"]) == ("1", "2", "8")
