"""Random numbers. With a seed they are the ones that Salt gives, so that no schedule moves."""

from random import Random
from typing import Any

from state_engine.minion import Minion


def seed(minion: Minion, range: int = 10, hash: Any = None) -> int:
    return Random(minion.grains["id"] if hash is None else hash).randrange(range)


def rand_int(minion: Minion, start: int = 1, end: int = 10, seed: Any = None) -> int:
    return Random(seed).randint(start, end)


FUNCTIONS = [seed, rand_int]
