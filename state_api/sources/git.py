"""Roots that are in git. The service keeps one shallow checkout for each repository and ref."""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rackwright_common.errors import Conflict

_URL = re.compile(r"(https?|ssh|git|file)://.+|\w[\w.-]*@[\w.-]+:.+", re.DOTALL)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_TIMEOUT = 120


class Repository(NamedTuple):
    url: str
    ref: str
    folder: str

    @classmethod
    def parse(cls, text: str) -> "Repository | None":
        """`URL#REF:FOLDER`, in which both the ref and the folder may be left out."""
        if not _URL.fullmatch(text):
            return None
        url, _, rest = text.partition("#")
        ref, _, folder = rest.partition(":")
        made = cls(url, ref or "HEAD", folder.strip("/"))
        if not re.fullmatch(r"\w[\w./@+-]*", made.ref) or ".." in made.folder.split("/"):
            raise Conflict(f"{made} does not name a ref, or a folder within the repository.")
        return made

    @property
    def origin(self) -> str:
        """The same for the usual ways to spell one repository's URL."""
        place = re.sub(r"^(\w+://)?([^/]+@)?", "", self.url.lower())
        return re.sub(r":(\d+/)?/?", "/", place).rstrip("/").removesuffix(".git").rstrip("/")

    def __str__(self) -> str:
        return f"{_CREDENTIALS.sub('', self.url)}#{self.ref}{f':{self.folder}' * bool(self.folder)}"


class Checkouts:
    """Each is fetched once while this is open, and changes for nobody else meanwhile."""

    def __init__(self, cache: Path, *, fetch: bool) -> None:
        self._cache, self._fetch = cache, fetch
        self._lock: int | None = None
        self._ready: set[Path] = set()

    @classmethod
    @contextmanager
    def opened(cls, cache: Path, *, fetch: bool) -> Iterator["Checkouts"]:
        made = cls(cache, fetch=fetch)
        try:
            yield made
        finally:
            if made._lock is not None:
                os.close(made._lock)

    def top_of(self, repository: Repository) -> Path:
        if self._lock is None:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self._cache, os.O_RDONLY)
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | (0 if self._fetch else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Conflict(f"{repository} is being fetched.") from None
        place = self._cache / hashlib.sha256(f"{repository.url}#{repository.ref}".encode()).hexdigest()[:32]
        if place not in self._ready and (self._fetch or not place.exists()):
            _update(place, repository)
        elif not (place / "whole").exists():
            raise Conflict(f"The last fetch of {repository} failed.")
        self._ready.add(place)
        if not (place / "tree" / repository.folder).is_dir():
            raise Conflict(f"{repository} has no such folder.")
        return place / "tree"


def _update(place: Path, repository: Repository) -> None:
    def git(*words: str) -> None:
        _run(repository, "--git-dir", str(place / "git"), "--work-tree", str(place / "tree"), *words)

    if not (place / "whole").exists():  # A crash may have left locks, or half a checkout.
        shutil.rmtree(place, ignore_errors=True)
        (place / "tree").mkdir(parents=True)
        git("init", "--quiet")
    (place / "whole").unlink(missing_ok=True)
    git("fetch", "--quiet", "--depth=1", "--no-tags", "--", repository.url, repository.ref)
    git("-c", "gc.autoDetach=false", "checkout", "--quiet", "--force", "--detach", "FETCH_HEAD")
    (place / "whole").touch()


def _run(repository: Repository, *words: str) -> None:
    try:
        process = subprocess.Popen(
            ["git", *words],
            env={name: value for name, value in os.environ.items() if not name.startswith("OS_")}
            | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            umask=0o022,  # Hosts get the files' modes.
        )
    except FileNotFoundError:
        raise Conflict(f"Cannot fetch {repository}: git is not installed on the server.") from None
    with process:
        try:
            said = process.communicate(timeout=_TIMEOUT)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            said = f"no answer within {_TIMEOUT} s."
    if process.returncode:
        raise Conflict(
            f"Cannot fetch {repository}: {' '.join(_CREDENTIALS.sub('', said).split())[:500].rstrip('.')}."
        )
