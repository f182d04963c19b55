"""Random trees of requisites, beside Salt 3006."""

import json
import os
import re

import pytest

from tests.state_engine.random_trees import RandomTree

SEEDS = range(int(os.environ.get("RACKWRIGHT_TEST_TREES", "30")))
HELD_BACK = re.compile(
    "One or more requisite failed|State was not run.*|No changes detected|unless condition is true"
)


def write(lab, seed):
    lab.write("top.sls", "base: {'*': [main]}")
    for name, data in RandomTree(seed).files().items():
        lab.write(f"{name}.sls", f"#!yaml\n{json.dumps(data)}")


def in_order(results):
    assert isinstance(results, dict), results
    ordered = sorted(results.items(), key=lambda item: item[1]["__run_num__"])
    return [
        (key, each["result"], bool(each["changes"]), HELD_BACK.findall(each["comment"]))
        for key, each in ordered
    ]


@pytest.mark.real
@pytest.mark.parametrize("seed", SEEDS)
def test_salt_gives_the_same_lowdata_order_and_results(lab, salt, seed):
    write(lab, seed)
    assert lab.call("state.show_lowstate") == salt("state.show_lowstate")
    assert in_order(lab.call("state.apply")) == in_order(salt("state.apply"))


@pytest.mark.parametrize("seed", range(0, 30, 3))
def test_without_failures_a_dry_run_predicts_every_change(lab, seed):
    write(lab, seed)
    planned = [(key, result is not False, *rest) for key, result, *rest in in_order(lab.call("state.test"))]
    assert planned == in_order(lab.call("state.apply"))
