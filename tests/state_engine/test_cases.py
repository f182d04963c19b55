"""Runs the trees in `cases/`. Each has `files`, and expects either `results` or `errors`."""

from typing import Any

import pytest

from tests.state_engine.conftest import Lab, cases

VERDICTS = {True: "ok", False: "failed", None: "pending"}


def write_tree(lab: Lab, case: dict[str, Any]) -> None:
    for name, text in case["files"].items():
        lab.write(name, text)


@pytest.mark.parametrize("case", cases("runs.yaml"))
def test_runs(lab: Lab, case: dict[str, Any]) -> None:
    write_tree(lab, case)
    results = lab.call(case.get("function", "state.apply"), *case.get("arguments", ["main"]))
    assert isinstance(results, dict), results
    summary = [
        f"{result['name']} {VERDICTS[result['result']]}{' changed' if result['changes'] else ''}"
        for result in results.values()
    ]
    assert summary == case["results"]
    assert [result["__run_num__"] for result in results.values()] == list(range(len(results)))


@pytest.mark.parametrize("case", cases("refusals.yaml"))
def test_refusals_come_before_any_change(lab: Lab, case: dict[str, Any]) -> None:
    lab.write("canary.sls", "WORK/canary: file.managed")
    lab.write("top.sls", "base: {'*': [canary, main]}")
    write_tree(lab, case)
    errors = lab.call("state.apply")
    assert lab.status == 1
    assert len(errors) == len(case["errors"]), errors
    for error, (place, *phrases) in zip(errors, case["errors"], strict=True):
        assert error.startswith(f"{place}: "), error
        assert all(phrase in error for phrase in phrases), error
    assert not list(lab.work.iterdir())
