"""rackwright state lint and graph."""

import json

import pytest
from click.testing import CliRunner

from rackwright.cli.state import state


@pytest.fixture
def run(lab):
    def run(*words):
        result = CliRunner().invoke(state, [*words, "-c", str(lab.base)], catch_exceptions=False)
        return result.exit_code, result.output

    return run


def test_lint_lists_everything_at_once_and_changes_nothing(lab, run):
    lab.write("top.sls", "base: {'*': [web]}")
    lab.write(
        "web.sls",
        """
        WORK/a: {file.managed: [source: "salt://a.conf", template: jinja]}
        WORK/b: {file.managed: [source: "salt://missing"]}
        touch ran: {cmd.run: [unless: touch guard, colour: red]}
        c: gem.installed
        {% if grains.os_family == 'Windows' %}
        d:
          reg.present:
            - vname: {{ salt['reg.read_value']('x') | rot47 }}
        {% endif %}
        """,
    )
    lab.write("a.conf", "#\n{{ port }}")
    lab.write("db.sls", "{{ pillar.db.name }}: test.nop")
    lab.write("unused.sls", "e: {test.nop: [require: [c]]}\nf: {file.absent: [nmae: /x]}")
    status, text = run("lint", "--json")
    findings = json.loads(text)
    places = {kind: [each.partition(": ")[0] for each in findings[kind]] for kind in ("errors", "warnings")}
    assert places == {
        "errors": ["web.sls:2", "web.sls:4", "a.conf:2", "unused.sls:2", "unused.sls:2"],
        "warnings": ["web.sls:3", "web.sls:7", "web.sls:8", "web.sls:8", "db.sls:1", "unused.sls:1"],
    }
    assert (status, findings["checked"], list(lab.work.iterdir())) == (1, 3, [])


def test_lint_can_take_another_machines_view(lab, run):
    lab.write("a.sls", "a: {{ 'test.nop' if grains.gpus == 0 else 'test.none' }}")
    assert run("lint", "a", "--grain", "gpus=0") == (0, "1 SLS file(s): 0 error(s), 0 warning(s).\n")
    assert run("lint", "a", "--grain", "gpus=8")[1].startswith("error: a.sls:1: ")


def test_lint_of_a_folder_without_states_is_an_error(run):
    assert run("lint")[0] == 1


def test_graph_shows_the_order_and_its_reasons(lab, run):
    lab.write("a.sls", 'restart: {cmd.wait: [watch: [say "hi"]]}\nsay "hi": test.nop')
    assert run("graph", "a")[1].splitlines() == [
        '1  test.nop  say "hi"  (a.sls:2)',
        "2  cmd.wait  restart  (a.sls:1)",
        '     watch <- 1 test: say "hi"',
    ]
    assert run("graph", "a", "--dot")[1].splitlines()[3:-1] == [
        '  1 [label="1. test.nop  say \\"hi\\""];',
        '  2 [label="2. cmd.wait  restart"];',
        '  1 -> 2 [label="watch"];',
    ]
    lab.write("a.sls", "a: {test.nop: [require: [a]]}")
    assert run("graph", "a")[1].startswith("Error: a.sls:1: These requisites form a cycle")


def test_another_machines_missing_sls_is_an_error(lab):
    lab.write("top.sls", "base:\n  '*': [main]\n  'db*': [missing]")
    lab.write("main.sls", "a: test.nop")
    [error] = lab.call("state.lint")["errors"]
    assert error.startswith("top.sls:3: No SLS 'missing'")


@pytest.mark.parametrize("state_top", ["salt://top.sls", "tops/web.sls"])
def test_a_top_file_of_any_name_is_not_checked_as_an_sls(lab, state_top):
    lab.configure(state_top=state_top)
    lab.write(state_top.removeprefix("salt://"), "base: {'*': [main]}")
    lab.write("main.sls", "a: test.nop")
    assert lab.call("state.lint") == {"checked": 1, "errors": [], "warnings": []}
