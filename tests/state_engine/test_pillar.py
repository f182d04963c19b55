"""Pillar, environments, and keeping secrets out of what the engine prints."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from state_engine.masking import MASK, Secrets


@pytest.fixture
def layered(lab):
    files = {
        "top.sls": "base: {'*': [a, b], 'G@roles:db': [db], 'db*': [missing]}",
        "a.sls": "include: [inner, {part: {key: 'x:y', defaults: {n: 2}}}]\n"
        "app: {port: 1, list: [1], own: a}",
        "inner.sls": "app: {own: inner, kept: true}",
        "part.sls": "n: {{ n }}",
        "b.sls": "app: {port: 2, list: [2]}",
        "db.sls": "host: {{ grains.id }}",
    }
    for name, text in files.items():
        lab.write(f"../pillar/{name}", text)
    return {"app": {"port": 2, "list": [2], "own": "a", "kept": True}, "x": {"y": {"n": 2}}, "host": "web1"}


def test_later_files_win_and_mappings_merge(lab, layered):
    assert lab.call("pillar.items") == layered
    lab.write("main.sls", "p{{ pillar.app.port }}{{ pillar.app.own }}: test.nop")
    assert list(lab.call("state.show_sls", "main", "pillar={app: {port: 3}}")) == ["p3a"]


@pytest.mark.real
def test_salt_compiles_the_same_pillar(salt, layered):
    assert salt("pillar.items") == layered


def test_a_broken_pillar_stops_the_run_with_its_own_exit_code(lab):
    lab.set_pillar("a: 1\na: 2")
    lab.write("main.sls", "WORK/file: file.managed")
    [error] = lab.call("state.apply", "main")
    assert error.startswith("Pillar: main.sls:2: Duplicate")
    assert (lab.status, list(lab.work.iterdir())) == (5, [])


TOPS = [
    ({}, {"base": ["a"], "dev": ["from_base"]}),
    ({"top_file_merging_strategy": "same"}, {"base": ["a"], "dev": ["own"]}),
    ({"top_file_merging_strategy": "merge_all"}, {"base": ["a", "b"], "dev": ["from_base", "own"]}),
    ({"saltenv": "dev"}, {"dev": ["own"]}),
]


def two_environments(lab, options):
    lab.configure(file_roots={"base": [str(lab.root / "base")], "dev": [str(lab.root / "dev")]}, **options)
    lab.write("base/top.sls", "base: {'*': [a]}\ndev: {'*': [from_base]}")
    lab.write("dev/top.sls", "base: {'web*': [b]}\ndev: {'web*': [own]}")


@pytest.mark.parametrize(("options", "top"), TOPS)
def test_top_files_merge_by_strategy(lab, options, top):
    two_environments(lab, options)
    assert lab.call("state.show_top") == top


@pytest.mark.real
@pytest.mark.parametrize(("options", "top"), TOPS)
def test_salt_merges_top_files_alike(lab, salt, options, top):
    two_environments(lab, options)
    assert salt("state.show_top") == top


def test_saltenv_chooses_the_sls_and_its_sources(lab):
    two_environments(lab, {})
    lab.write("dev/own.sls", "WORK/file: {file.managed: [source: 'salt://text']}")
    lab.write("dev/text", "dev")
    lab.call("state.apply", "own", "saltenv=dev")
    assert (lab.work / "file").read_text() == "dev"


def test_secrets_reach_files_and_commands_but_no_output(lab):
    lab.set_pillar('db: {user: admin, password: "it\'s-new", tls_key: "first line\\nsecond line"}')
    (lab.work / "conf").write_text("password=previous\n")
    sls = """
        {% do salt['log.warning'](pillar.db.password) %}
        WORK/conf: {file.managed: [contents: "password={{ pillar.db.password }}"]}
        WORK/key: {file.managed: [contents_pillar: "db:tls_key"]}
        show:
          cmd.run: [name: "cat key; echo {{ pillar.db.password | quote | replace('"', '\\\\"') }} admin"]
    """
    lab.write("main.sls", sls)
    for form in ("json", "highstate"):
        command = [sys.executable, "-m", "state_engine", *lab.command("state.apply", "main"), "--out", form]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert MASK in done.stderr
        assert "admin" in done.stdout
        assert not any(each in done.stdout + done.stderr for each in ("s-new", "previous", " line"))
    assert (lab.work / "conf").read_text() == "password=it's-new\n"
    assert not any(
        b"s-new" in path.read_bytes() for path in (lab.base / "cache").rglob("*") if path.is_file()
    )
    assert lab.call("pillar.get", "db:password") == MASK
    assert lab.call("pillar.get", "db:password", "unmask=True") == "it's-new"


@pytest.mark.parametrize("secret", ["Tr0ub&dor3", "it's: Tr0ub", 'Tr0ub"é\\$<', "Tr0ub " * 30 + "end"])
@pytest.mark.parametrize("how", ["tojson", "json", "yaml", "yaml(False)", "yaml_dquote", "string"])
def test_a_secret_is_masked_in_every_encoding(lab, secret, how):
    lab.set_pillar(json.dumps({"db": {"password": secret}}))
    lab.write("t", f"{{{{ pillar.db{'.password' * ('dq' in how)} | {how} }}}}")
    (lab.work / "f").write_text("old\n")
    diff = lab.one("file.managed", name="WORK/f", source="salt://t", template="jinja")["changes"]["diff"]
    assert MASK in diff
    assert "Tr0ub" not in diff


def test_an_old_secret_is_masked_when_its_line_moves(lab):
    lab.set_pillar("password: hunter2")
    (lab.work / "f").write_text("pw = previous\na\nb\n")
    assert "previous" not in str(lab.one("file.managed", name="WORK/f", contents="a\nb\npw = hunter2"))


def test_a_secret_does_not_hide_the_shape_of_a_result(lab):
    lab.set_pillar("keys: [name, result, test]")
    lab.write("main.sls", "a: test.nop")
    assert lab.call("state.apply", "main")["test_|-a_|-a_|-nop"].keys() >= {"name", "result"}


@pytest.mark.parametrize("value", ["*hunter2", "!hunter2", "hunter2\u00a0"])
def test_a_broken_pillar_does_not_quote_its_values(lab, value):
    lab.set_pillar(f"password: {value}")
    [error] = lab.call("pillar.items")
    assert "main.sls:1" in error
    assert "hunter2" not in error


def test_an_error_does_not_quote_a_secret(lab):
    lab.write("main.sls", "WORK/f: {file.managed: [mode: {{ pillar.token }}]}")
    [error] = lab.call("state.apply", "main", "pillar={token: hunter2}")
    assert f"'mode' cannot be '{MASK}'" in error


def test_no_log_hides_the_command_too(lab):
    lab.write("main.sls", "quiet: {cmd.run: [name: echo hunter2, no_log: true]}")
    assert "hunter2" not in json.dumps(lab.call("state.apply", "main"))


@pytest.mark.parametrize(
    ("key", "secret"),
    [
        *(
            (each, True)
            for each in (
                "password",
                "dbPassword",
                "api_key",
                "AUTH_TOKEN",
                "client-secret",
                "key",
                "bindpw",
                "secret_id",
            )
        ),
        *(
            (each, False)
            for each in ("keyboard", "key_file", "public_key", "PasswordAuthentication", "monkey", "bypass")
        ),
    ],
)
def test_which_keys_hold_secrets(key, secret):
    assert Secrets().is_secret_key(key) is secret


@pytest.mark.real
def test_gpg_values_are_decrypted_and_masked(lab):
    keys = Path(tempfile.mkdtemp())  # The path of the agent's socket must be short.
    gpg = ["gpg", "--homedir", keys, "--batch", "--quiet"]
    try:
        subprocess.run(
            [*gpg, "--passphrase", "", "--quick-generate-key", "a@example.org", "future-default"], check=True
        )
        message = subprocess.check_output([*gpg, "-ear", "a@example.org"], input="plain words", text=True)
        lab.configure(gpg_keydir=str(keys))
        lab.set_pillar(f"#!yaml|gpg\nharmless:\n  name: {json.dumps(message)}")
        assert lab.call("pillar.get", "harmless:name") == MASK
        lab.one("file.managed", name="WORK/file", contents_pillar="harmless:name")
        assert (lab.work / "file").read_text() == "plain words\n"
    finally:
        subprocess.run(["gpgconf", "--homedir", keys, "--kill", "gpg-agent"], check=True)
        shutil.rmtree(keys, ignore_errors=True)
    assert lab.call("pillar.items")[0].startswith("Pillar: main.sls:3: The value cannot be decrypted")


def test_an_error_keeps_its_line_when_the_template_empties_the_pillar(lab):
    lab.set_pillar("jobs: {a: 1, b: 2}")
    sls = """
        {% for name in pillar.jobs | list %}{% do pillar.jobs.pop(name) %}
        {{ name }}: test.nop
        {% endfor %}
        c: test.nope
    """
    lab.write("main.sls", sls)
    assert lab.call("state.apply", "main")[0].startswith("main.sls:4: ")
