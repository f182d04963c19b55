"""sysctl.present."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from state_engine.arguments import Line, Word
from state_engine.files.access import Access
from state_engine.files.values import AbsolutePath, text_of
from state_engine.plugin import Context, Missing, Outcome, Plan, State, StateFailed


def _write(path: Path, value: str) -> None:
    try:
        path.write_text(f"{value}\n")
    except OSError as error:
        raise StateFailed(f"The kernel refused {value!r} for {path}: {error.strerror}") from None


def _key(name: str) -> str:
    """As a path. In the dotted form a slash stands for a dot, as in the name of a VLAN."""
    name = name.strip().removeprefix("-")
    return name if "/" in name.partition(".")[0] else name.translate({46: "/", 47: "."})


@dataclass(kw_only=True, eq=False, repr=False)
class Present(State):
    name: Word
    value: Line
    # Salt's file, so that a machine that moves over keeps one.
    config: AbsolutePath = "/etc/sysctl.d/99-salt.conf"

    def __post_init__(self) -> None:
        if ".." in _key(self.name).split("/") or "=" in self.name:
            raise ValueError(f"{self.name!r} is not the name of a kernel parameter.")

    def plan(self, context: Context) -> Plan | Outcome:
        draft, path = context.draft(), Path(f"/proc/sys/{_key(self.name)}")
        if not path.is_file():
            raise Missing(f"The kernel has no parameter {self.name}")
        if context.forecast.fact(("sysctl", path), path.read_text).split() != self.value.split():
            draft.then(partial(_write, path, self.value))
            draft.assume(("sysctl", path), self.value)
        lines = draft.lines(self.config)
        ours = [line for line in lines if _key(line.partition("=")[0]) == _key(self.name)]
        if not ours or any(line.partition("=")[2].split() != self.value.split() for line in ours):
            setting = f"{self.name} = {self.value}"
            lines = [setting if line in ours else line for line in lines] + [setting] * (not ours)
            draft.rewrite(self.config, text_of(lines), Access(mode=0o644))
        draft.changes[self.name] = self.value
        return draft.plan(
            f"set {self.name} to {self.value}", otherwise=f"{self.name} is already {self.value}"
        )


STATES = {"present": Present}
