"""The states that load and unload kernel modules."""

from dataclasses import dataclass
from pathlib import Path

from state_engine.arguments import Words, word
from state_engine.files.access import Access
from state_engine.files.draft import Draft
from state_engine.files.values import text_of
from state_engine.plugin import Context, Missing, Outcome, Plan, State

# Salt's file, so that a machine that moves over keeps one.
_AT_BOOT = "/etc/modules-load.d/salt_managed.conf"


def _canonical(line: str) -> str:
    return line.strip().replace("-", "_")


def _is_loaded(draft: Draft, module: str) -> bool:
    name = _canonical(module)
    return draft.view.fact(("module", name), Path("/sys/module", name, "initstate").exists)


@dataclass(kw_only=True, eq=False, repr=False)
class Present(State):
    mods: Words = ()
    persist: bool = False

    def __post_init__(self) -> None:
        self.mods = self.mods or (word(self.name),)

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        for module in self.mods:
            if not _is_loaded(draft, module):
                needs = context.minion.shell.ask("modprobe", "--dry-run", "--verbose", module)
                if needs.retcode:
                    raise Missing(f"The kernel module {module} cannot be loaded: {needs.complaint}")
                if needs.stdout:  # There is nothing to do for one that is built in, or loaded under an alias.
                    draft.run("modprobe", module)
                    draft.assume(("module", _canonical(module)), True)
                    draft.view.uncertain, draft.changes[module] = True, "loaded"
            lines = draft.lines(_AT_BOOT) if self.persist else [module]
            if _canonical(module) not in map(_canonical, lines):
                draft.rewrite(_AT_BOOT, text_of([*lines, module]), Access(mode=0o644))
                draft.changes.setdefault(module, "loaded at boot")
        return draft.plan(f"load {', '.join(draft.changes)}", otherwise="The modules are already loaded")


@dataclass(kw_only=True, eq=False, repr=False)
class Absent(Present):
    comment: bool = True

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        for module in self.mods:
            if _is_loaded(draft, module):
                draft.run("modprobe", "--remove", module)
                draft.assume(("module", _canonical(module)), False)
                draft.changes[module] = "removed"
            for path in (_AT_BOOT, "/etc/modules") if self.persist else ():
                lines = (draft.read(path) or "").splitlines(keepends=True)
                if ours := [line for line in lines if _canonical(line) == _canonical(module)]:
                    kept = (f"#{line}" * self.comment if line in ours else line for line in lines)
                    draft.rewrite(path, "".join(kept))
                    draft.changes.setdefault(module, "not loaded at boot")
        return draft.plan(f"unload {', '.join(draft.changes)}", otherwise="The modules are not loaded")


STATES = {"present": Present, "absent": Absent}
