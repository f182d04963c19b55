"""group.present and group.absent."""

import pwd
from dataclasses import dataclass

from state_engine.arguments import Word, Words
from state_engine.plugin import Context, Outcome, Plan, State, StateFailed
from state_engine.system import accounts
from state_engine.system.accounts import Group


@dataclass(kw_only=True, eq=False, repr=False)
class Present(State):
    name: Word
    gid: int | None = None
    system: bool = False
    non_unique: bool = False
    members: Words | None = None
    addusers: Words = ()
    delusers: Words = ()

    def __post_init__(self) -> None:
        if self.members is not None and (self.addusers or self.delusers):
            raise ValueError("'members' cannot be given with 'addusers' or 'delusers'.")
        if both := set(self.addusers) & set(self.delusers):
            raise ValueError(f"{min(both)} is in both 'addusers' and 'delusers'.")

    def plan(self, context: Context) -> Plan | Outcome:
        draft, old = context.draft(), accounts.group(context, self.name)
        group = old or Group(self.name, next(accounts.UNKNOWN_IDS))
        number: list[str] = []
        if self.gid is not None and self.gid != group.gid:
            if (holder := accounts.group(context, self.gid)) and not self.non_unique:
                raise StateFailed(
                    f"The group {holder.name} has the gid {self.gid}, and non_unique is not set"
                )
            number = [f"--gid={self.gid}", *["--non-unique"] * self.non_unique]
            group, draft.changes["gid"] = group._replace(gid=self.gid), self.gid
        if not old:
            draft.run("groupadd", *number, *["--system"] * self.system, self.name)
            draft.changes["name"] = self.name
        elif number:
            draft.run("groupmod", *number, self.name)
        wanted = (*group.members, *self.addusers) if self.members is None else self.members
        members = tuple(each for each in dict.fromkeys(wanted) if each not in self.delusers)
        if set(members) != set(group.members):
            for each in set(members) - set(group.members):
                accounts.existing_user(context, each)
            draft.run("gpasswd", f"--members={','.join(members)}", self.name)
            draft.changes["members"] = list(members)
        accounts.expect_group(draft, group._replace(members=members))
        doing = f"{'update' if old else 'add'} the group {self.name}"
        return draft.plan(doing, otherwise=f"The group {self.name} is already as declared")


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(State):
    name: Word

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if old := accounts.group(context, self.name):
            for each in pwd.getpwall():
                if (
                    each.pw_gid == old.gid
                    and (user := accounts.user(context, each.pw_name))
                    and user.gid == old.gid
                ):
                    raise StateFailed(f"{self.name} is the primary group of the user {user.name}")
            draft.run("groupdel", self.name)
            draft.assume(("group", self.name), None)
            draft.assume(("group", old.gid), None)
            draft.changes[self.name] = "removed"
        return draft.plan(
            f"remove the group {self.name}", otherwise=f"The group {self.name} is already absent"
        )


STATES = {"present": Present, "absent": Absent}
