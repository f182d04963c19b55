"""archive.extracted."""

import re
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from state_engine.files.access import Access, access_for
from state_engine.files.archives import Archive, Member, Packed
from state_engine.files.content import digest, holds
from state_engine.files.draft import Draft
from state_engine.files.forecast import Kind
from state_engine.files.sources import Sourced
from state_engine.files.values import AbsolutePath, Owner
from state_engine.plugin import Context, Outcome, Plan, StateFailed

_MOST_LISTED = 100
_STRIP = r"--strip(?:-components)?[ =]['\"]?(\d+)['\"]?"
_HARMLESS = r"--no-same-owner|--gzip|--bzip2|--xz|(?<!\S)-?[xvfzjJaopq]+(?!\S)"


def _levels_to_strip(value: Any) -> int:
    if rest := re.sub(f"{_STRIP}|{_HARMLESS}", "", str(value)).strip():
        raise ValueError(f"{rest} is not supported; --strip-components is.")
    return int(found[1]) if (found := re.search(_STRIP, str(value))) else 0


@dataclass(kw_only=True, eq=False, repr=False)
class Extracted(Sourced):
    ignored = ("archive_format", "list_options", "use_cmd_unzip", "trim_output")
    unsupported = ("signature", "source_hash_sig")

    name: AbsolutePath
    options: Annotated[int, _levels_to_strip] = 0
    password: str | None = None
    user: Owner | None = None
    group: Owner | None = None
    if_missing: AbsolutePath | None = None
    enforce_toplevel: bool = True
    enforce_ownership_on: AbsolutePath | None = None
    extract_perms: bool = True
    source_hash_update: bool = False
    skip_files_list_verify: bool = False
    overwrite: bool = False
    force: bool = False
    clean: bool = False
    clean_parent: bool = False

    def __post_init__(self) -> None:
        if not self.source:
            raise ValueError("The argument 'source' is missing.")
        self.name = self.name.rstrip("/")

    def plan(self, context: Context) -> Plan | Outcome:
        if self.if_missing and context.forecast.entry(self.if_missing):
            return Outcome(f"{self.if_missing} exists")
        draft, found = context.draft(), self.find(context, self.source)
        pair = sha256(repr((self.name, self.source[0].path)).encode()).hexdigest()
        record = f"{context.minion.config.cachedir}/archives/{pair}"
        checksum = None
        if self.source_hash_update or self.skip_files_list_verify:
            checksum = getattr(found.content, "checksum", None) or digest(found.content, "sha256")
        recorded = draft.read(record) if checksum else None
        renewed = recorded is not None and recorded != str(checksum)
        unchanged = f"The archive is already extracted in {self.name}"
        if self.skip_files_list_verify and recorded and not renewed and draft.view.entry(self.name or "/"):
            return Outcome(unchanged)
        archive = Archive(context.minion, found.content, str(found.url).rpartition("/")[2], self.password)
        members, owner = archive.members(self.options), access_for(context, self.user, self.group)
        tops = [member for member in members if "/" not in member.path]
        if self.enforce_toplevel and [member.kind for member in tops] not in ([], [Kind.DIRECTORY]):
            raise StateFailed("The archive has no single top directory, and enforce_toplevel is set")
        # With no record, as on a machine that Salt has managed, only the files can tell.
        whole = self._is_whole(draft, archive, members, compare=self.source_hash_update and not recorded)
        if self.overwrite or renewed or not whole:
            self._extract(draft, archive, members, owner)
            if checksum:
                draft.rewrite(record, str(checksum), Access(mode=0o600))
        elif checksum and not recorded:
            Path(record).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            Path(record).write_text(str(checksum))
        if self.user is not None or self.group is not None:
            roots = [f"{self.name}/{top.path}" for top in tops]
            self._enforce_owner(
                draft, [self.enforce_ownership_on] if self.enforce_ownership_on else roots, owner
            )
        return draft.plan(f"extract the archive in {self.name}", otherwise=unchanged)

    def _is_whole(self, draft: Draft, archive: Archive, members: list[Member], *, compare: bool) -> bool:
        for member in members:
            entry = draft.view.entry(f"{self.name}/{member.path}", follow=False)
            if not entry or entry.kind is not member.kind:
                return False
            if compare and entry.kind is Kind.FILE and not holds(entry, Packed(archive, member)):
                return False
        return True

    def _extract(self, draft: Draft, archive: Archive, members: list[Member], owner: Access) -> None:
        # A damaged archive must show before anything is removed.
        draft.then(lambda: archive.unpacked)
        if self.clean_parent:
            draft.remove(self.name or "/")
        draft.folder_for(f"{self.name}/x", makedirs=True, access=owner)
        for member in members:
            path = f"{self.name}/{member.path}"
            access = owner._replace(mode=member.mode if self.extract_perms else None)
            old = draft.view.entry(path, follow=False)
            if old and old.kind is not member.kind and not (self.force or self.clean):
                raise StateFailed(
                    f"{path} is {old.kind.value}, not {member.kind.value}, and force is not set"
                )
            if old and (self.clean or old.kind is not member.kind):
                old = None if draft.remove(path) else old
            if member.kind is Kind.FILE:
                draft.write(path, Packed(archive, member), access, follow=False)
            elif member.kind is Kind.LINK:
                draft.link(path, str(member.data), owner)
            elif not old:
                draft.mkdir(path, access._replace(mode=access.mode and access.mode | 0o700))
        listed = [member.path for member in members[:_MOST_LISTED]]
        more = [f"and {len(members) - len(listed)} more"] if members[_MOST_LISTED:] else []
        draft.changes["extracted_files"] = listed + more

    def _enforce_owner(self, draft: Draft, roots: list[str], owner: Access) -> None:
        for root in roots:
            is_link = (top := draft.view.entry(root, follow=False)) and top.kind is Kind.LINK
            inner = [] if is_link else [f"{root}/{name}" for name, _ in draft.view.walk(root)]
            for path in (root, *inner):
                if draft.own(path, owner, follow=False):
                    draft.changes["updated ownership"] = True


STATES = {"extracted": Extracted}
