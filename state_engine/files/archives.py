"""Lists tar and zip files, and gives the content of their members without trusting the names in them."""

import posixpath
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp
from typing import IO, TYPE_CHECKING, NamedTuple

from state_engine.errors import StateFailed
from state_engine.files.content import Content, Remote, open_content
from state_engine.files.forecast import Kind

if TYPE_CHECKING:
    from state_engine.minion import Minion

MAX_MEMBERS = 1_000_000


class Member(NamedTuple):
    path: str
    kind: Kind
    mode: int | None
    # A link's target, or the position of the member that has a file's content.
    data: str | int = ""
    size: int = 0


class Archive:
    def __init__(self, minion: "Minion", content: Content, name: str, password: str | None) -> None:
        self._minion, self._content, self._name = minion, content, name
        self._password = password.encode() if password else None
        self._size = 0

    def members(self, strip: int) -> list[Member]:
        found: dict[str, Member] = {}
        try:
            with open_content(self._content) as stream:
                for count, member in enumerate(self._zip(stream) if _is_zip(stream) else self._tar(stream)):
                    parts = [part for part in member.path.split("/") if part]
                    if ".." in parts or member.path.startswith("/"):
                        raise StateFailed(
                            f"{self._name} holds {member.path!r}, which leads outside its folder"
                        )
                    if count == MAX_MEMBERS:
                        raise StateFailed(f"{self._name} has more than {MAX_MEMBERS:,} members")
                    if (path := posixpath.normpath("/".join(parts[strip:]))) != ".":
                        found[path] = member._replace(path=path)
                    self._size += member.size
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError) as error:
            cause = str(error).partition("\n")[0].rstrip(":")
            raise StateFailed(
                f"{self._name} is no whole zip or tar (gzip, bzip2, xz) file: {cause}"
            ) from None
        for path in list(found):
            while path := posixpath.dirname(path):
                if found.setdefault(path, Member(path, Kind.DIRECTORY, None)).kind is not Kind.DIRECTORY:
                    raise StateFailed(f"{self._name} has members inside {path!r}, which is no directory")
        return sorted(found.values(), key=lambda member: member.path)

    def _zip(self, stream: IO[bytes]) -> Iterator[Member]:
        with zipfile.ZipFile(stream) as archive:
            for position, info in enumerate(archive.infolist()):
                mode = info.external_attr >> 16
                if stat.S_ISLNK(mode):
                    with archive.open(info, pwd=self._password) as target:
                        yield Member(info.filename, Kind.LINK, None, target.read(4096).decode())
                else:
                    kind = Kind.DIRECTORY if info.is_dir() else Kind.FILE
                    yield Member(info.filename, kind, mode & 0o777 or None, position, info.file_size)

    def _tar(self, stream: IO[bytes]) -> Iterator[Member]:
        positions: dict[str, int] = {}
        with tarfile.open(fileobj=stream) as archive:
            for position, info in enumerate(archive):
                positions[info.name] = positions.get(info.linkname, -1) if info.islnk() else position
                if info.issym():
                    yield Member(info.name, Kind.LINK, None, info.linkname)
                elif info.isdir() or info.isfile() or (info.islnk() and positions[info.name] >= 0):
                    kind = Kind.DIRECTORY if info.isdir() else Kind.FILE
                    yield Member(info.name, kind, info.mode & 0o1777, positions[info.name], info.size)
                else:
                    raise StateFailed(f"{self._name} holds {info.name!r}, a device, a pipe or a broken link")

    @cached_property
    def unpacked(self) -> Path:
        """A folder with each file under its position, made in one pass: compressed data cannot be sought."""
        cache = self._minion.config.cachedir
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._size > shutil.disk_usage(cache).free:
            raise StateFailed(f"{self._name} unpacks to {self._size:,} bytes, more than is free in {cache}")
        folder = Path(mkdtemp(dir=cache, prefix="archive-"))
        self._minion.at_end(lambda: shutil.rmtree(folder, ignore_errors=True))
        for position, inner in self._streams():
            with inner, (folder / str(position)).open("wb") as copy:
                shutil.copyfileobj(inner, copy)
        return folder

    def _streams(self) -> Iterator[tuple[int, IO[bytes]]]:
        with open_content(self._content) as stream:
            if _is_zip(stream):
                with zipfile.ZipFile(stream) as archive:
                    yield from enumerate(
                        archive.open(info, pwd=self._password) for info in archive.infolist()
                    )
                return
            with tarfile.open(fileobj=stream) as tar:
                for position, info in enumerate(tar):
                    if info.isfile() and (inner := tar.extractfile(info)):
                        yield position, inner


class Packed(Remote):
    def __init__(self, archive: Archive, member: Member) -> None:
        self.checksum, self._archive, self._member = None, archive, member

    def fetch(self) -> Path:
        return self._archive.unpacked / str(self._member.data)


def _is_zip(stream: IO[bytes]) -> bool:
    start = stream.read(4)
    stream.seek(0)
    return start in (b"PK\3\4", b"PK\5\6")
