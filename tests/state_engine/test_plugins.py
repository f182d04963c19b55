"""State modules that another package installs."""

from collections.abc import Iterator
from textwrap import dedent

import pytest

from state_engine.registry import installed_modules
from tests.state_engine.conftest import Lab

MODULE = """
    from dataclasses import dataclass
    from state_engine.plugin import Outcome, Plan, State

    @dataclass(kw_only=True)
    class Divided(State):
        by: int

        def plan(self, context):
            print("noise")
            return Plan("Would divide", {"by": self.by}, lambda: Outcome("Divided", {"gives": 6 // self.by}))

    STATES = {"divided": Divided}
"""


@pytest.fixture(autouse=True)
def installed(lab: Lab, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    metadata = lab.base / "site/sums-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: sums\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[rackwright.state_modules]\nsix = six_states\nlost = lost_states\n"
    )
    (lab.base / "site/six_states.py").write_text(dedent(MODULE))
    monkeypatch.syspath_prepend(lab.base / "site")
    installed_modules.cache_clear()
    yield
    installed_modules.cache_clear()


def test_a_plugin_plans_and_applies(lab: Lab) -> None:
    assert lab.one("six.divided", "test=True", by=2)["changes"] == {"by": 2}
    assert lab.one("six.divided", by=2)["changes"] == {"gives": 3}


def test_a_fault_fails_only_its_own_state(lab: Lab) -> None:
    results = lab.apply("a: {six.divided: [by: 0]}\nb: test.nop")
    assert "ZeroDivisionError" in results["a"]["comment"]
    assert [result["result"] for result in results.values()] == [False, True]


def test_bad_arguments_and_broken_plugins_are_refused(lab: Lab) -> None:
    lab.write("main.sls", "a: {six.divided: [by: two]}\nb: lost.found")
    wrong_type, broken = lab.call("state.apply", "main")
    assert wrong_type == "main.sls:1: 'by' cannot be 'two': it must be a whole number."
    assert broken.startswith("main.sls:2: The state module 'lost' failed to load")
