"""The states that mount file systems and keep them in fstab."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from state_engine.arguments import Line, Word, Words
from state_engine.files.access import Access
from state_engine.files.draft import Draft
from state_engine.files.values import AbsolutePath, text_of
from state_engine.plugin import Context, Missing, Outcome, Plan, State

# The kernel shows these just as they are given. Most others it renames, converts or leaves out.
_FLAGS = frozenset({"ro", "nosuid", "nodev", "noexec", "noatime", "nodiratime"})
_TAGS = {"UUID": "by-uuid", "LABEL": "by-label", "PARTUUID": "by-partuuid", "PARTLABEL": "by-partlabel"}


class _Mount(NamedTuple):
    device: str
    flags: frozenset[str]
    number: str = ""


def _escaped(text: str) -> str:
    return re.sub(r"[\s\\]", lambda found: f"\\{ord(found[0]):03o}", text)


def _mounted_at(path: str) -> _Mount | None:
    lines = (line.split() for line in reversed(Path("/proc/self/mountinfo").read_text().splitlines()))
    row = next((row for row in lines if row[4] == _escaped(path)), None)
    return _Mount(row[row.index("-") + 2], _FLAGS.intersection(row[5].split(",")), row[2]) if row else None


def _device(name: str) -> str:
    tag, _, value = name.partition("=")
    name = f"/dev/disk/{_TAGS[tag]}/{value.strip(chr(34))}" if tag in _TAGS else name
    return _escaped(os.path.realpath(name) if name.startswith("/dev/") else name.rstrip("/"))


def _names(mount: _Mount) -> set[str]:
    """The kernel may show /dev/root, an image's loop device, or any one member of a btrfs volume."""
    block, shown = Path("/sys/dev/block", mount.number or "none"), _device(mount.device)
    volumes = (
        Path("/sys/fs/btrfs").glob(f"*/devices/{Path(shown).name or 'none'}") if shown[:5] == "/dev/" else ()
    )
    members = [block.resolve(), *(member for each in volumes for member in each.parent.iterdir())]
    images = (_escaped(each.read_text().strip()) for each in block.glob("loop/backing_file"))
    return {shown, *images, *(f"/dev/{each.name}" for each in members)}


@dataclass(kw_only=True, eq=False, repr=False)
class Unmounted(State):
    name: AbsolutePath
    device: Line | None = None
    persist: bool = False
    config: AbsolutePath = "/etc/fstab"

    def current(self, draft: Draft) -> tuple[tuple[str, str], _Mount | None]:
        key = "mount", draft.view.resolve(self.name)
        return key, draft.view.fact(key, partial(_mounted_at, key[1]))

    def rows(self, draft: Draft) -> list[list[str]]:
        rows = (line.split() for line in draft.lines(self.config))
        point = _escaped(self.name).rstrip("/")
        return [row for row in rows if row[1:] and not row[0].startswith("#") and row[1].rstrip("/") == point]

    def record(self, draft: Draft, old: list[list[str]], new: list[str] | None) -> None:
        lines = draft.lines(self.config)
        at = next((number for number, line in enumerate(lines) if line.split() in old), len(lines))
        lines = [line for line in lines if line.split() not in old]
        lines[at:at] = ["\t".join(new)] if new else []
        draft.rewrite(self.config, text_of(lines), Access(mode=0o644))
        draft.changes["persist"] = ("update" if old else "new") if new else "purged"

    def plan(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        key, mount = self.current(draft)
        if mount and _device(self.device or mount.device) in _names(mount):
            draft.run("umount", self.name)
            draft.assume(key, None)
            draft.changes["umount"] = draft.view.uncertain = True
        rows = [row for row in self.rows(draft) if _device(row[0]) == _device(self.device or row[0])]
        if self.persist and rows:
            self.record(draft, rows, None)
        return draft.plan(f"unmount {self.name}", otherwise=f"{self.name} is not mounted")


@dataclass(kw_only=True, eq=False, repr=False)
class Mounted(Unmounted):
    ignored = (
        "hidden_opts",
        "extra_mount_invisible_options",
        "extra_mount_invisible_keys",
        "extra_mount_ignore_fs_keys",
        "extra_mount_translate_options",
    )
    unsupported = ("user", "match_on", "device_name_regex")

    device: Line
    fstype: Word
    opts: Words = ("defaults",)
    dump: int = 0
    pass_num: int = 0
    mkmnt: bool = False
    mount: bool = True
    persist: bool = True

    def __post_init__(self) -> None:
        if not self.device:
            raise ValueError("The argument 'device' is missing.")

    def _is_ours(self, mount: _Mount) -> bool:
        if {"bind", "rbind"} & set(self.opts):
            return mount.device == self.device or Path(self.name).samefile(self.device)
        # A helper such as FUSE chooses its own name.
        return "fuse" in self.fstype or not _names(mount).isdisjoint(
            {_device(self.device), _escaped(os.path.realpath(self.device))}
        )

    def _remount(self, draft: Draft) -> None:
        options = ["remount", *["rw"] * ("ro" not in self.opts), *self.opts]
        draft.run("mount", "-o", ",".join(options), "--source", self.device, "--target", self.name)
        draft.changes["remount"] = ",".join(self.opts)

    def plan(self, context: Context) -> Plan | Outcome:
        draft, options = context.draft(), ",".join(self.opts)
        (key, mount), rows = self.current(draft), self.rows(draft)
        row = [
            _escaped(self.device),
            _escaped(self.name),
            self.fstype,
            options,
            str(self.dump),
            str(self.pass_num),
        ]
        if self.mkmnt:
            draft.folder_for(f"{self.name}/x", makedirs=True)
        flags = _FLAGS.intersection(self.opts)
        if self.mount and mount and self._is_ours(mount):
            retuned = self.persist and any(
                set(each[3].split(",")) != set(self.opts) for each in rows if each[3:]
            )
            if retuned or not flags <= mount.flags or ("rw" in self.opts and "ro" in mount.flags):
                self._remount(draft)
        elif self.mount:
            if not draft.view.entry(self.name):
                raise Missing(f"{self.name} does not exist, and mkmnt is not set")
            if mount:
                draft.run("umount", self.name)
                draft.changes["umount"] = mount.device
            draft.run(
                "mount", "-t", self.fstype, "-o", options, "--source", self.device, "--target", self.name
            )
            draft.changes["mount"] = draft.view.uncertain = True
        if self.mount:
            draft.assume(key, _Mount(self.device, flags))
        if self.persist and [each + ["0", "0"][len(each) - 4 :] for each in rows] != [row]:
            self.record(draft, rows, row)
        return draft.plan(f"mount {self.name}", otherwise=f"{self.name} is already as declared")

    def mod_watch(self, context: Context) -> Plan | Outcome:
        draft = context.draft()
        if self.mount:
            self._remount(draft)
        return draft.plan(f"remount {self.name}", otherwise=f"{self.name} is not to be mounted")


STATES = {"mounted": Mounted, "unmounted": Unmounted}
