"""user.present and user.absent."""

import pwd
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from state_engine.arguments import Line, Word, Words, line
from state_engine.files.access import Access
from state_engine.files.draft import Draft
from state_engine.files.forecast import Entry, Kind
from state_engine.files.values import AbsolutePath, Owner
from state_engine.masking import MASK
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed
from state_engine.system import accounts
from state_engine.system.accounts import GECOS_FIELDS, Group, User

_AGEING = {
    "date": "--lastday",
    "mindays": "--mindays",
    "maxdays": "--maxdays",
    "warndays": "--warndays",
    "inactdays": "--inactive",
    "expire": "--expiredate",
}


def _field(value: Any) -> str:
    if ":" in (text := line(value)):
        raise ValueError("it cannot hold a colon.")
    return text


Field = Annotated[str, _field]


@dataclass(kw_only=True, eq=False, repr=False)
class Present(State):
    ignored = ("loginclass",)

    name: Word
    uid: int | None = None
    gid: Owner | None = None
    usergroup: bool | None = None
    unique: bool = True
    allow_uid_change: bool = False
    allow_gid_change: bool = False
    system: bool = False
    nologinit: bool = False
    groups: Words | None = None
    optional_groups: Words | None = None
    remove_groups: bool = True
    home: AbsolutePath | None = None
    createhome: bool = True
    persist_home: bool = False
    shell: Field | None = None
    password: Line | None = None
    hash_password: bool = False
    enforce_password: bool = True
    empty_password: bool = False
    password_lock: bool | None = None
    fullname: Field | None = None
    roomnumber: Field | None = None
    workphone: Field | None = None
    homephone: Field | None = None
    other: Field | None = None
    date: int | None = None
    mindays: int | None = None
    maxdays: int | None = None
    warndays: int | None = None
    inactdays: int | None = None
    expire: int | None = None

    def __post_init__(self) -> None:
        if any("," in (getattr(self, part) or "") for part in GECOS_FIELDS[:3]):
            raise ValueError("'fullname', 'roomnumber' and 'workphone' cannot hold a comma.")
        if ":" in (self.password or "") and not self.hash_password:
            raise ValueError("'password' must be a hash, unless 'hash_password' is set.")

    def plan(self, context: Context) -> Plan | Outcome:
        draft, old = context.draft(), accounts.user(context, self.name)
        user = self._wanted(context, old)
        if old:
            self._update(draft, old, user)
        else:
            user = self._add(draft, user)
        draft.assume(("user", self.name), user)
        self._join_groups(draft)
        if old and self.createhome and self.home and not draft.view.entry(user.home):
            draft.folder_for(user.home, makedirs=True)
            draft.mkdir(user.home, Access(user.uid, user.gid, 0o755))
            draft.changes["home"] = user.home
        self._set_shadow(draft, is_new=not old)
        doing = f"{'update' if old else 'add'} the user {self.name}"
        return draft.plan(doing, otherwise=f"The user {self.name} is already as declared")

    def _wanted(self, context: Context, old: User | None) -> User:
        user = old or User(self.name, next(accounts.UNKNOWN_IDS), -1, "", f"/home/{self.name}", "")
        given = {part: getattr(self, part) for part in GECOS_FIELDS if getattr(self, part) is not None}
        gecos = ",".join((user.details() | given).values())
        key = int(self.gid) if str(self.gid).isdecimal() and self.gid is not None else self.gid
        group = None if key is None else accounts.group(context, key)
        if key is not None and not group:
            raise Missing(f"The group {self.gid} does not exist")
        if not group and (self.usergroup or (not old and self.usergroup is None)):
            group = accounts.group(context, self.name)
        return user._replace(
            uid=user.uid if self.uid is None else self.uid,
            gid=group.gid if group else user.gid,
            gecos=user.gecos if gecos.rstrip(",") == user.gecos.rstrip(",") else gecos.rstrip(","),
            home=self.home or user.home,
            shell=self.shell or user.shell,
        )

    def _options(self, draft: Draft, old: User, user: User) -> list[str]:
        """Those that useradd and usermod share, for what differs."""
        flags = {"uid": "--uid", "gid": "--gid", "gecos": "--comment", "home": "-d", "shell": "--shell"}
        changes = {key: getattr(user, key) for key in flags if getattr(user, key) != getattr(old, key)}
        if "uid" in changes and self.unique:
            for holder in pwd.getpwall():
                if holder.pw_uid == user.uid and accounts.user(draft.context, holder.pw_name):
                    raise StateFailed(f"The user {holder.pw_name} has the uid {user.uid}, and unique is set")
        # A group that an earlier state of a dry run adds has no number yet.
        draft.changes |= changes | ({"gid": self.gid or self.name} if "gid" in changes else {})
        words = [word for key, value in changes.items() for word in (flags[key], str(value))]
        return words + ["--non-unique"] * ("uid" in changes and not self.unique)

    def _add(self, draft: Draft, user: User) -> User:
        blank = User(self.name, user.uid if self.uid is None else -1, -1, "", "", "")
        options = {
            "--create-home" if self.createhome else "--no-create-home": True,
            "--no-user-group" if self.usergroup is False else "--user-group": user.gid == -1,
            "--system": self.system,
            "--no-log-init": self.nologinit,
        }
        if self.createhome:
            draft.folder_for(user.home, makedirs=True)
        words = self._options(draft, blank, user) + [option for option, used in options.items() if used]
        draft.run("useradd", *words, self.name)
        draft.changes["name"] = self.name
        if user.gid == -1:
            user = user._replace(gid=next(accounts.UNKNOWN_IDS))
            if self.usergroup is not False:
                accounts.expect_group(draft, Group(self.name, user.gid))
        if self.createhome and not draft.view.entry(user.home):
            accounts.expect_home(draft, user)
        return user

    def _update(self, draft: Draft, old: User, user: User) -> None:
        for key, allowed in (("uid", self.allow_uid_change), ("gid", self.allow_gid_change)):
            if getattr(old, key) != getattr(user, key) and not allowed:
                raise StateFailed(
                    f"{self.name} has the {key} {getattr(old, key)}. Changing it leaves files with the old "
                    f"one, so it needs allow_{key}_change"
                )
        moving = self.persist_home and old.home != user.home and not draft.view.entry(user.home)
        if options := self._options(draft, old, user):
            draft.run("usermod", *options, *["--move-home"] * moving, self.name)
        if moving:
            draft.view.put(draft.view.resolve(user.home), Entry(Kind.DIRECTORY, 0o755, user.uid, user.gid))
            draft.view.uncertain = True

    def _join_groups(self, draft: Draft) -> None:
        if self.groups is None and self.optional_groups is None:
            return
        context = draft.context._replace(forecast=draft.view)
        if absent := [each for each in self.groups or () if not accounts.group(context, each)]:
            raise Missing(f"The group {absent[0]} does not exist")
        old = accounts.groups_of(context, self.name)
        wanted = {
            each
            for each in (*(self.groups or ()), *(self.optional_groups or ()))
            if accounts.group(context, each)
        }
        wanted |= set() if self.remove_groups else old
        # Whether a user is listed in its own primary group makes no difference.
        own = accounts.group(context, accounts.existing_user(context, self.name).gid)
        if (old ^ wanted) - {own and own.name}:
            draft.run("usermod", f"--groups={','.join(sorted(wanted))}", self.name)
            draft.changes["groups"] = sorted(wanted)
            for group in filter(None, map(partial(accounts.group, context), old ^ wanted)):
                accounts.expect_group(draft, group._replace(members=tuple({*group.members} ^ {self.name})))

    def _wanted_hash(self, context: Context, old: str, *, is_new: bool) -> str:
        new = "" if self.empty_password else old
        if self.password is not None and not self.empty_password:
            context.minion.secrets.learn(self.password)
            if is_new or self.enforce_password or old in ("", "!", "!!", "*"):
                new = accounts.hashed(self.password, like=old) if self.hash_password else self.password
        if self.password_lock is None:
            return new
        # Unlocking never leaves an account without a password.
        return f"!{new.removeprefix('!')}" if self.password_lock else new.lstrip("!") or new

    def _set_shadow(self, draft: Draft, *, is_new: bool) -> None:
        ageing = {key: getattr(self, key) for key in _AGEING if getattr(self, key) is not None}
        if not (ageing or self.empty_password) and self.password is None and self.password_lock is None:
            return
        old = {"password": "!"} if is_new else accounts.shadow(draft.context, self.name)
        password = self._wanted_hash(draft.context, old.get("password", "!"), is_new=is_new)
        if password != old.get("password", "!"):
            # On standard input, because anyone can read a command line.
            draft.run("chpasswd", "--encrypted", stdin=f"{self.name}:{password}\n")
            draft.changes["passwd"] = MASK
        else:
            ageing = {key: days for key, days in ageing.items() if days != int(old.get(key) or -1)}
        if ageing:
            draft.run("chage", *(f"{_AGEING[key]}={days}" for key, days in ageing.items()), self.name)
            draft.changes |= ageing
        draft.assume(
            ("shadow", self.name), old | {"password": password} | {k: str(v) for k, v in ageing.items()}
        )


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    name: Word
    purge: bool = False
    force: bool = False

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if old := accounts.user(context, self.name):
            draft.run("userdel", *["--remove"] * self.purge, *["--force"] * self.force, self.name)
            draft.assume(("user", self.name), None)
            own = accounts.group(context, self.name)
            if own and own.gid == old.gid and not set(own.members) - {self.name}:
                draft.assume(("group", self.name), None)
            if self.purge:
                draft.view.put(draft.view.resolve(old.home), None)
            draft.changes[self.name] = "removed"
        return draft.plan(f"remove the user {self.name}", otherwise=f"The user {self.name} is already absent")


STATES = {"present": Present, "absent": Absent}
