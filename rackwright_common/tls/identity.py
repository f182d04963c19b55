"""The certificate that this process presents: the operator's, or one from the private CA."""

import functools
import logging
import os
import socket
import ssl
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from rackwright_common import config_files, state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.errors import SetupError
from rackwright_common.runtime import Runtime
from rackwright_common.text_files import read_text
from rackwright_common.tls import pins

if TYPE_CHECKING:
    from rackwright_common.tls.authority import Authority

LOG = logging.getLogger(__name__)

AUTHORITY_FILE = "ca.pem"


class Identity:
    """The operator's files are checked when this is made. The private CA is made only when it is needed."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, conf = runtime, runtime.conf
        self._cert, self._key, self._ca = (
            config_files.located(conf, name) if name else None
            for name in (conf.ssl.cert_file, conf.ssl.key_file, conf.ssl.ca_file)
        )
        if (self._key or self._ca) and not self._cert:
            raise SetupError("[ssl] key_file and ca_file go with cert_file, which is not set.")
        if conf.ssl.proxy_ca_file:
            self.authority_for_hosts()
        self._lock = threading.Lock()
        self._issued = functools.lru_cache(64)(self._issue)
        self._changed_at = self._last_change()
        self._operators = self._load() if self._cert else None
        if self._operators and (pem := self.authority()) and (why := _why_untrusted(self._operators, pem)):
            raise SetupError(f"[ssl] {self._cert} does not verify with ca_file: {why}.")
        if (
            self._cert
            and (copy := runtime.state_path / AUTHORITY_FILE).exists()
            and not self.authority_file()
        ):
            copy.unlink()

    def authority(self) -> str | None:
        """What clients are to trust, in PEM. None if it is whatever their system trusts."""
        if not self._cert:
            return self._private.pem
        return _certificates_in(self._ca, "ca_file") if self._ca else None

    def authority_for_hosts(self) -> str | None:
        """As `authority`, unless hosts see a reverse proxy's certificate."""
        conf = self._runtime.conf
        if (name := conf.ssl.proxy_ca_file) in (None, "", "system"):
            return None if name else self.authority()
        return _certificates_in(config_files.located(conf, name), "proxy_ca_file")

    def authority_file(self) -> Path | None:
        """For clients, who may meet our own certificate or a proxy's."""
        if not (pem := "".join(dict.fromkeys(filter(None, (self.authority(), self.authority_for_hosts()))))):
            return None
        path = self._runtime.state_path / AUTHORITY_FILE
        if not path.exists() or path.read_text(errors="replace") != pem:
            state_folder.create(path.parent)
            write_atomically(path, pem, mode=0o644)
        return path.absolute()

    def context(self, own_address: str) -> ssl.SSLContext:
        """For a connection that arrived at this address."""
        with self._lock:
            if self._operators is None:
                return self._issued(own_address, int(time.time() // 86400))
            if (changed_at := self._last_change()) != self._changed_at:
                self._changed_at = changed_at
                try:
                    self._operators = self._load()
                except SetupError as error:  # A renewal writes two files, one after the other.
                    LOG.warning("%s The certificate before it stays in use.", error)
            return self._operators

    @functools.cached_property
    def _private(self) -> "Authority":
        from rackwright_common.tls.authority import Authority

        return Authority(self._runtime)

    def _issue(self, own_address: str, _day: int) -> ssl.SSLContext:
        conf, host = self._runtime.conf, socket.gethostname()
        names = {own_address, "localhost", host, host.partition(".")[0], socket.getfqdn(), *conf.ssl.names}
        names |= {urlsplit(url).hostname for url in conf.endpoints.values() if url}
        names |= {self._runtime.listening_on[0]} - {"0.0.0.0", "::"} if self._runtime.listening_on else set()
        context = _server_context()
        with os.fdopen(os.memfd_create("certificate"), "w") as file:  # OpenSSL reads only files.
            file.write(self._private.issue(filter(None, names)))
            file.flush()
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        with suppress(OSError, SetupError):
            self.authority_file()
        return context

    def _last_change(self) -> list[int]:
        with suppress(OSError):
            return [path.stat().st_ctime_ns for path in (self._cert, self._key) if path]
        return []

    def _load(self) -> ssl.SSLContext:
        context, key = _server_context(), self._key or self._cert
        _certificates_in(Path(str(self._cert)), "cert_file")
        if "PRIVATE KEY-----" not in read_text(Path(str(key))):
            raise SetupError(f"[ssl] key_file: {key} holds no private key in PEM.")
        try:
            context.load_cert_chain(str(self._cert), str(key), password=lambda: "")
        except OSError as error:
            why = "is not the key of that certificate" if "MISMATCH" in str(error) else "needs a passphrase"
            raise SetupError(f"[ssl] {self._cert} cannot be used: {key} {why}, or is damaged.") from None
        return context


def _certificates_in(path: Path, option: str) -> str:
    if not (found := pins.certificates(read_text(path))):
        raise SetupError(f"[ssl] {option}: {path} holds no certificate in PEM.")
    return pins.as_pem(found)


def _server_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version, context.num_tickets = ssl.TLSVersion.TLSv1_2, 0
    return context


def _why_untrusted(server: ssl.SSLContext, authority: str) -> str | None:
    """As a host would find it. One that has expired is not refused, so that the service still starts."""
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    trusting = ssl.create_default_context(cadata=authority)
    trusting.check_hostname = False
    client = trusting.wrap_bio(down, up)
    try:
        for side in (client, server.wrap_bio(up, down, server_side=True), client):
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
    except ssl.SSLCertVerificationError as error:
        return None if "expired" in error.verify_message else error.verify_message
    return None
