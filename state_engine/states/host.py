"""The states that keep names in /etc/hosts."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address

from state_engine.arguments import Line, Word, Words
from state_engine.files.access import Access
from state_engine.files.values import text_of
from state_engine.plugin import Context, Outcome, Plan, State


@dataclass(kw_only=True, eq=False, repr=False)
class _Hosts(State):
    name: Word

    def __post_init__(self) -> None:
        for address in self.additions():
            ip_address(address)

    @abstractmethod
    def drops(self, address: str, name: str) -> bool: ...

    def additions(self) -> dict[str, Iterable[str]]:
        return {}

    def remark(self, address: str) -> str:
        return ""

    def plan(self, context: Context) -> Plan | Outcome:
        draft, path = context.draft(), context.minion.opts.get("hosts.file") or "/etc/hosts"
        lines = draft.lines(path)
        rows = [line.partition("#")[0].split() or [""] for line in lines]
        have = {(address, name) for address, *names in rows for name in names}
        due = {
            ip: [name for name in names if (ip, name) not in have] for ip, names in self.additions().items()
        }
        for key, pairs in {
            "added": [(address, name) for address in due for name in due[address]],
            "removed": [pair for pair in sorted(have) if self.drops(*pair)],
        }.items():
            for address, name in pairs:
                draft.changes.setdefault(key, {}).setdefault(address, []).append(name)
        new = []
        blanks = [("", [address]) for address in due if all(row[0] != address for row in rows)]
        for line, (address, *names) in [*zip(lines, rows, strict=True), *blanks]:
            kept = [name for name in names if not self.drops(address, name)] + due.pop(address, [])
            old = line.partition("#")[2].strip()
            remark = (self.name in kept and self.remark(address)) or old
            if (kept, remark) == (names, old):
                new += [line] * bool(line or not address)
            elif kept:
                new.append(f"{address}\t\t{' '.join(kept)}" + (remark and f"\t\t# {remark}"))
        if new != lines:
            draft.changes["diff"] = draft.rewrite(path, text_of(new), Access(mode=0o644))
        return draft.plan(f"update {path}", otherwise=f"{path} is already as declared")


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(_Hosts):
    ip: Words

    def drops(self, address: str, name: str) -> bool:
        return name == self.name and address in self.ip


@dataclass(kw_only=True, eq=False, repr=False)
class Present(Absent):
    comment: Line = ""
    clean: bool = False

    def drops(self, address: str, name: str) -> bool:
        return self.clean and name == self.name and address not in self.ip

    def additions(self) -> dict[str, Iterable[str]]:
        return dict.fromkeys(self.ip, (self.name,))

    def remark(self, address: str) -> str:
        return self.comment.strip() if address in self.ip else ""


@dataclass(kw_only=True, eq=False, repr=False)
class Only(_Hosts):
    hostnames: Words

    def drops(self, address: str, name: str) -> bool:
        return address == self.name and name not in self.hostnames

    def additions(self) -> dict[str, Iterable[str]]:
        return {self.name: self.hostnames}


STATES = {"present": Present, "absent": Absent, "only": Only}
