"""Reads users."""

import grp
import os
import pwd
from typing import Any

from state_engine.minion import Minion
from state_engine.system.accounts import read_group, read_user


def info(minion: Minion, name: str) -> dict[str, Any]:
    if not (user := read_user(name)):
        return {}
    account = {key: value for key, value in user._asdict().items() if key != "gecos"}
    return {**account, **user.details(), "passwd": "x", "groups": list_groups(minion, name)}


def list_groups(minion: Minion, name: str) -> list[str]:
    numbers = os.getgrouplist(name, user.gid) if (user := read_user(name)) else []
    return sorted({group.name for group in map(read_group, numbers) if group})


def primary_group(minion: Minion, name: str) -> str:
    return grp.getgrgid(pwd.getpwnam(name).pw_gid).gr_name


def list_users(minion: Minion) -> list[str]:
    return sorted(each.pw_name for each in pwd.getpwall())


FUNCTIONS = [info, list_groups, primary_group, list_users]
