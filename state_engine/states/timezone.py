"""timezone.system."""

from dataclasses import dataclass

from state_engine.arguments import Word
from state_engine.files.access import Access
from state_engine.files.forecast import Kind
from state_engine.plugin import Context, Missing, Outcome, Plan, State

_ZONES = "/usr/share/zoneinfo"


@dataclass(kw_only=True, eq=False, repr=False)
class System(State):
    name: Word
    utc: bool = True

    def plan(self, context: Context) -> Plan | Outcome:
        draft, zone = context.draft(), f"{_ZONES}/{self.name}"
        if ".." in self.name or not draft.view.is_a(zone, Kind.FILE):
            raise Missing(f"There is no time zone {self.name} in {_ZONES}")
        if draft.view.resolve("/etc/localtime") != draft.view.resolve(zone):
            draft.link("/etc/localtime", zone)
        if (draft.read("/etc/timezone") or self.name).strip() != self.name:
            draft.rewrite("/etc/timezone", f"{self.name}\n")
        if draft:
            draft.changes["timezone"] = self.name
        clock = (draft.read("/etc/adjtime") or "0.0 0 0.0\n0\n").splitlines()
        if ("LOCAL" not in clock) != self.utc:
            text = "\n".join([*clock[:2], "UTC" if self.utc else "LOCAL", ""])
            draft.rewrite("/etc/adjtime", text, Access(mode=0o644))
            draft.changes["utc"] = self.utc
        return draft.plan(
            f"set the time zone to {self.name}", otherwise=f"The time zone is already {self.name}"
        )


STATES = {"system": System}
