"""Reads the engine's environment."""

import os

from state_engine.minion import Minion


def get(minion: Minion, key: str, default: str = "") -> str:
    return os.environ.get(key, default)


def has_value(minion: Minion, key: str, value: str | None = None) -> bool:
    return key in os.environ and value in (None, os.environ[key])


FUNCTIONS = [get, has_value]
