"""Reads groups."""

from typing import Any

from state_engine.minion import Minion
from state_engine.system.accounts import read_group


def info(minion: Minion, name: str) -> dict[str, Any]:
    group = read_group(name)
    return (
        {"name": group.name, "gid": group.gid, "members": list(group.members), "passwd": "x"} if group else {}
    )


FUNCTIONS = [info]
