"""Users and groups, as they are or as earlier states would leave them."""

import grp
import pwd
import re
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from state_engine.errors import Missing
from state_engine.files.forecast import Entry, Kind
from state_engine.plugin import Context
from state_engine.shell import Shell

if TYPE_CHECKING:
    from state_engine.files.draft import Draft

# Stand-ins for the numbers that useradd and groupadd have yet to choose.
UNKNOWN_IDS = count(-2, -1)
GECOS_FIELDS = ("fullname", "roomnumber", "workphone", "homephone", "other")
SHADOW_FIELDS = ("password", "date", "mindays", "maxdays", "warndays", "inactdays", "expire")


class User(NamedTuple):
    name: str
    uid: int
    gid: int
    gecos: str
    home: str
    shell: str

    def details(self) -> dict[str, str]:
        return dict(zip(GECOS_FIELDS, (*self.gecos.split(",", 4), "", "", "", ""), strict=False))


class Group(NamedTuple):
    name: str
    gid: int
    members: tuple[str, ...] = ()


def read_user(name: str) -> User | None:
    try:
        found = pwd.getpwnam(name)
    except (KeyError, ValueError):
        return None
    return User(found.pw_name, found.pw_uid, found.pw_gid, found.pw_gecos, found.pw_dir, found.pw_shell)


def read_group(key: str | int) -> Group | None:
    try:
        found = grp.getgrgid(key) if isinstance(key, int) else grp.getgrnam(key)
    except (KeyError, ValueError, OverflowError):
        return None
    return Group(found.gr_name, found.gr_gid, tuple(found.gr_mem))


def user(context: Context, name: str) -> User | None:
    key = "user", name
    return context.forecast.fact(key, lambda: context.minion.remember(key, lambda: read_user(name)))


def existing_user(context: Context, name: str) -> User:
    if found := user(context, name):
        return found
    raise Missing(f"The user {name} does not exist")


def shell_as(context: Context, name: str | None, env: dict[str, str]) -> Shell:
    """For a state whose own `user` overrules `runas`."""
    if name:
        existing_user(context, name)
    return context.shell._replace(user=name or context.shell.user, env=env)


def group(context: Context, name_or_gid: str | int) -> Group | None:
    key = "group", name_or_gid
    return context.forecast.fact(key, lambda: context.minion.remember(key, lambda: read_group(name_or_gid)))


def groups_of(context: Context, name: str) -> set[str]:
    """The groups that list the user, which its own need not."""
    names = {each.gr_name for each in grp.getgrall() if name in each.gr_mem}
    names |= {each.name for each in context.forecast.expected() if isinstance(each, Group)}
    return {each for each in names if (found := group(context, each)) and name in found.members}


def shadow(context: Context, name: str) -> dict[str, str]:
    def read() -> dict[str, str]:
        lines = (line.split(":") for line in Path("/etc/shadow").read_text(errors="replace").splitlines())
        return dict(
            zip(SHADOW_FIELDS, next((line[1:] for line in lines if line[0] == name), []), strict=False)
        )

    return context.forecast.fact(("shadow", name), read)


def hashed(password: str, *, like: str) -> str:
    """The hash `like` if that is the password's, and otherwise a new one."""
    import ctypes
    import secrets

    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    old = like.lstrip("!").encode()
    if old.startswith(b"$") and crypt(password.encode(), old) == old:
        return old.decode()
    return str(crypt(password.encode(), f"$6${secrets.token_hex(8)}".encode()).decode())


def expect_group(draft: "Draft", expected: Group) -> None:
    draft.assume(("group", expected.name), expected)
    draft.assume(("group", expected.gid), expected)


def expect_home(draft: "Draft", owner: User) -> None:
    """As useradd makes it, from the skeleton."""
    rules = dict(re.findall(r"(?m)^(HOME_MODE|UMASK)\s+([0-7]+)", draft.read("/etc/login.defs") or ""))
    mode = int(rules["HOME_MODE"], 8) if "HOME_MODE" in rules else 0o777 & ~int(rules.get("UMASK", "22"), 8)
    home = draft.view.resolve(owner.home)
    draft.view.put(home, Entry(Kind.DIRECTORY, mode, owner.uid, owner.gid))
    for name, entry in list(draft.view.walk("/etc/skel")):
        draft.view.put(f"{home}/{name}", entry._replace(uid=owner.uid, gid=owner.gid))
