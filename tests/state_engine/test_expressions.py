"""What templates can compute. `cases/expressions.yaml` maps an expression to the text that it prints."""

import pytest

from tests.state_engine.conftest import cases

EXPECTED = {case.id: case.values[0] for case in cases("expressions.yaml")}


@pytest.fixture
def printed(lab):
    lab.set_pillar("app: {port: 80, list: [1], deep: {a: 1}}\nrack: {row: 1, side: left}")
    lab.write("data.yaml", "a: {{ 1 + 1 }}")
    lab.write("data.json", '{"j": [1]}')
    lab.write("sub/init.sls", "")
    lab.write(
        "template", "".join(f"{each if '{%' in each else '{{ ' + each + ' }}'}\n---\n" for each in EXPECTED)
    )
    lab.write("main.sls", "WORK/out: {file.managed: [source: 'salt://template', template: jinja]}")

    def read(results):
        assert [each["result"] for each in results.values()] == [True], results
        return dict(zip(EXPECTED, (lab.work / "out").read_text().split("\n---\n"), strict=False))

    return read


def test_expressions(lab, printed):
    assert printed(lab.call("state.apply", "main")) == EXPECTED


@pytest.mark.real
def test_salt_prints_the_same(salt, printed):
    assert printed(salt("state.apply", "main")) == EXPECTED
