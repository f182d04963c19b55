"""The order of package versions."""

import subprocess
from itertools import pairwise
from random import Random

import pytest

from state_engine.system.versions import compare_debian, compare_rpm, satisfies


@pytest.mark.parametrize(
    ("compare", "rising"),
    [
        (compare_debian, "1.0~~ 1.0~rc1 1.0 1.0-1 1.0-1+b1 1.0a 1.0+x 1.0.1 1.9 1.10 1:0.1"),
        (compare_rpm, "1.0~rc1-1 1.0-1 1.0-1.el9 1.0-2 1.0^git-1 1.0a-1 1.0.1-1 1.9-1 1.10-1 1:0.1-1"),
    ],
)
def test_order(compare, rising):
    for low, high in pairwise(rising.split()):
        assert (compare(low, high), compare(high, low), compare(low, low)) == (-1, 1, 0)


@pytest.mark.parametrize(
    ("wanted", "holds"),
    [
        ("1.2-3", True),
        ("1.2*", True),
        (">=1.2,<2", True),
        ("2:1.2-3", True),
        ("1:1.2-3", False),
        ("!=1.*", False),
    ],
)
def test_conditions(wanted, holds):
    assert satisfies("2:1.2-3", wanted, compare_debian) is holds


@pytest.mark.real
def test_dpkg_agrees():
    random = Random(1)
    for _ in range(300):
        one, other = (
            "1" + "".join(random.choices(["0", "1", "10", ".", "~", "+", "a", "Z", "-1"], k=3)) for _ in "ab"
        )
        relation = ["eq", "gt", "lt"][compare_debian(one, other)]
        assert subprocess.run(["dpkg", "--compare-versions", one, relation, other]).returncode == 0, (
            one,
            other,
        )
