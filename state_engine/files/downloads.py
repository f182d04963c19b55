"""Fetches remote sources into the cache, and checks them."""

import re
import shutil
import ssl
from base64 import b64encode
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import Request, urlopen

from state_engine.errors import StateFailed
from state_engine.files.content import Remote, digest, read_whole
from state_engine.files.sources import Sourced, Url, find_local, parse_url, without_login
from state_engine.plugin import Context

_ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_HEX = re.compile(r"(?<![0-9a-zA-Z])[0-9a-fA-F]{32,128}(?![0-9a-zA-Z])")
_TIMEOUT = 60


def _open(url: str, *, verify: bool, method: str = "GET") -> Any:
    request = Request(url if url.startswith("ftp") else without_login(url), method=method)
    if (parts := urlsplit(url)).username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        request.add_unredirected_header("Authorization", f"Basic {b64encode(login.encode()).decode()}")
    tls = ssl.create_default_context()
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    try:
        return urlopen(request, timeout=_TIMEOUT, context=tls)
    except (OSError, HTTPException) as error:
        raise StateFailed(
            f"{without_login(url)} cannot be fetched: {getattr(error, 'reason', error)}"
        ) from None


def read_url(url: str, *, verify: bool = True) -> bytes:
    """For small things, such as a key or a list of checksums."""
    with _open(url, verify=verify) as reply:
        return bytes(reply.read(2**24))


def checksum_for(state: Sourced, context: Context, url: Url) -> tuple[str, str]:
    """`source_hash` is a checksum, or names a file of them."""
    given = (url.checksum or state.source_hash).strip()
    if not given:
        raise StateFailed(f"{url} needs a 'source_hash', or 'skip_verify: true'")
    text = given
    if "/" in given:
        listing = parse_url(given)
        if listing.scheme == "remote":
            text = read_url(given, verify=state.verify_ssl).decode(errors="replace")
        else:
            text = read_whole(find_local(context, listing) or b"", given).decode(errors="replace")
    lines = [line for line in text.splitlines() if _HEX.search(line)]
    names = [
        state.source_hash_name or unquote(urlsplit(url.text).path).rpartition("/")[2],
        Path(state.name).name,
    ]
    named = (
        line for name in names for line in lines if re.search(rf"(^|[\s*/(]){re.escape(name)}($|[\s)])", line)
    )
    found = _HEX.search(next(named, lines[0] if len(lines) == 1 else ""))
    if not found or len(found[0]) not in _ALGORITHMS:
        raise StateFailed(f"'source_hash' ({without_login(given)}) gives no checksum for {names[0]}")
    return _ALGORITHMS[len(found[0])], found[0].lower()


class Download(Remote):
    def __init__(self, state: Sourced, context: Context, url: Url) -> None:
        self._url, self._verify = url.text, state.verify_ssl
        self.checksum = None if state.skip_verify else checksum_for(state, context, url)
        self._path = context.minion.config.cachedir / "downloads" / sha256(url.text.encode()).hexdigest()
        self._may_reuse = state.keep_source and not state.use_etag
        self._fetched = False
        if not state.keep_source:
            context.minion.at_end(lambda: self._path.unlink(missing_ok=True))

    def exists(self) -> bool:
        try:
            _open(self._url, verify=self._verify, method="HEAD").close()
        except StateFailed:
            return False
        return True

    def fetch(self) -> Path:
        if not (self._fetched or self._is_cached()):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (
                _open(self._url, verify=self._verify) as reply,
                NamedTemporaryFile(dir=self._path.parent) as part,
            ):
                shutil.copyfileobj(reply, part)
                part.flush()
                if getattr(reply, "length", None):
                    raise StateFailed(
                        f"{without_login(self._url)} broke off {reply.length} bytes before its end"
                    )
                if self.checksum and (found := digest(Path(part.name), self.checksum[0])) != self.checksum[1]:
                    algorithm, expected = self.checksum
                    raise StateFailed(
                        f"{without_login(self._url)} has the {algorithm} checksum {found}, not {expected}"
                    )
                self._path.unlink(missing_ok=True)
                self._path.hardlink_to(part.name)
        self._fetched = True
        return self._path

    def _is_cached(self) -> bool:
        if not self._path.exists():
            return False
        return digest(self._path, self.checksum[0]) == self.checksum[1] if self.checksum else self._may_reuse
