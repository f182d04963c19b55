"""YAML's scalar rules and bounds, and file encodings."""

from typing import Any

import pytest

from state_engine.errors import Refusal
from state_engine.render.yaml_reader import read_yaml
from state_engine.source import Source
from tests.state_engine.conftest import Lab


def read(text: str) -> Any:
    return read_yaml(Source("x.sls", text))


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
