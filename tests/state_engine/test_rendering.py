"""YAML's scalar rules and bounds, file encodings, and what templates can call."""

from typing import Any

import pytest

from state_engine.errors import Refusal
from state_engine.render.yaml_reader import read_yaml
from state_engine.source import Source
from tests.state_engine.conftest import Lab


def read(text: str) -> Any:
    return read_yaml(Source("x.sls", text)).data


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0644", 644),
        ("00", 0),
        ("08", "08"),
        ("-010", -8),
        ("0x1F", 31),
        ("0o17", "0o17"),
        ("1.10", 1.1),
        ("1e3", "1e3"),
        ("22:22", 1342),
        ("80:80", "80:80"),
        ("OFF", False),
        ("n", "n"),
        ("~", None),
        ("2024-01-02", "2024-01-02"),
        ("'0644'", "0644"),
        ("!!str 1", "1"),
    ],
)
def test_scalars(text: str, value: Any) -> None:
    found = read(f"key: {text}")["key"]
    assert (found, type(found)) == (value, type(value))


def test_own_keys_beat_merged_ones() -> None:
    assert read("a: &a {x: 1, y: 1}\nb: {y: 2, <<: [*a, {x: 3, z: 3}]}")["b"] == {"x": 1, "y": 2, "z": 3}


def chained_aliases(levels: int, width: int) -> str:
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]" for n in range(levels))
    return "\n".join(["a0: &a0 x", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param(chained_aliases(10, 10), "Aliases expand", id="wide aliases"),
        pytest.param(chained_aliases(200, 1), "nested more than", id="deep aliases"),
        pytest.param("[" * 200 + "]" * 200, "nested more than", id="deep lists"),
        pytest.param("a: &a [*a]", "No anchor", id="alias to itself"),
        pytest.param("a:\n  b: 1\n  b: 2", "x.sls:3: Duplicate key 'b'.*x.sls:2", id="inner duplicate"),
    ],
)
def test_refused_yaml(text: str, message: str) -> None:
    with pytest.raises(Refusal, match=message):
        read(text)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_byte_order_marks_and_line_ends_change_nothing(lab: Lab, mark: str, line_end: str) -> None:
    files = {
        "main.sls": f"{lab.work}/é:\n  file.managed:\n    - template: jinja\n    - contents: |\n"
        "        名\n        {% raw %}{% include 'part' %}{% endraw %}\n",
        "part": "ü\n{{ 1 }}",
    }
    for name, text in files.items():
        (lab.root / name).write_bytes((mark + text.replace("\n", line_end)).encode())
    lab.call("state.apply", "main")
    assert (lab.work / "é").read_bytes() == "名\nü\n1\n".encode()


@pytest.mark.parametrize(("encoding", "start"), [("latin-1", "main.sls:2: "), ("utf-16", "main.sls:1: ")])
def test_other_encodings_are_refused(lab: Lab, encoding: str, start: str) -> None:
    (lab.root / "main.sls").write_text("a: test.nop\né: test.nop", encoding=encoding)
    [error] = lab.call("state.apply", "main")
    assert error.startswith(start)
    assert "as UTF-8" in error


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("salt['grains.get']('rack:row')", "7"),
        ("salt.grains.get('roles:1')", "db"),
        ("salt['grains.get']('rack:none')", ""),
        ("salt['pillar.get']('a:b', 'fallback')", "fallback"),
        ("pillar", "{}"),
        ("'grains.get' in salt, 'cmd.run' in salt", "(True, False)"),
        ("salt['cmd.run'] | default('absent')", "absent"),
        ("salt['grains.filter_by']({'Deb*': 1, 'default': 2})", "1"),
        ("salt['grains.filter_by']({'RedHat': 1, 'default': 2})", "2"),
        ("salt['grains.filter_by']({'RedHat': 1})", "None"),
        ("salt['grains.filter_by']({'db': 1}, grain='roles')", "1"),
        (
            "salt['grains.filter_by']({'all': {'a': {'x': 1}, 'l': [1]}, 'Debian': {'a': {'y': 2}}},"
            " base='all', merge={'l': [2]})",
            "{'a': {'x': 1, 'y': 2}, 'l': [2]}",
        ),
        ("{'b': 'é', 'a': none} | json", '{"a": null, "b": "é"}'),
        ("{'b': [1], 'a': 'x\\ny'} | yaml", '{a: "x\\ny", b: [1]}'),
        ("'yes' | yaml", "'yes'"),
        ("'word' | yaml", "word"),
        ("{'a': 'x\\ny'}", "{'a': \"x\\ny\"}"),
    ],
)
def test_expressions(lab: Lab, expression: str, text: str) -> None:
    lab.write("template", f"{{{{ {expression} }}}}")
    lab.one("file.managed", name="WORK/out", source="salt://template", template="jinja")
    assert (lab.work / "out").read_text(encoding="utf-8") == text
