"""The private CA. It is in the database, so that every service and replica has the same one."""

import functools
import ipaddress
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from rackwright_common import events
from rackwright_common.db.columns import Row
from rackwright_common.runtime import Runtime
from rackwright_common.tables import certificate_authority
from rackwright_common.tls import pins

_LIFETIME, _SERVER_LIFETIME = timedelta(days=30 * 365), timedelta(days=90)
_SLOW_CLOCKS = timedelta(days=7)  # A new machine's clock may be behind.
_USES = [
    "digital_signature",
    "content_commitment",
    "key_encipherment",
    "data_encipherment",
    "key_agreement",
    "key_cert_sign",
    "crl_sign",
    "encipher_only",
    "decipher_only",
]


class Authority:
    def __init__(self, runtime: Runtime) -> None:
        self.pem: str = (stored(runtime) or _create(runtime)).certificate
        self._certificate = x509.load_pem_x509_certificate(self.pem.encode())
        self._runtime = runtime

    @functools.cached_property
    def _signer(self) -> ec.EllipticCurvePrivateKey:
        """Read late, since a rotation seals it anew. Then kept, for when the database is away."""
        row = stored(self._runtime)
        assert row is not None
        key = serialization.load_pem_private_key(self._runtime.vault.open(row.sealed_key).encode(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return key

    def issue(self, names: Iterable[str]) -> str:
        """A new server certificate with its key, in PEM."""
        signer, key = self._signer, ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _draft(_named("Rackwright server"), key, _SERVER_LIFETIME, "digital_signature")
            .issuer_name(self._certificate.subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
            .add_extension(x509.SubjectAlternativeName(_alternative_names(names)), critical=False)
            .sign(signer, hashes.SHA256())
        )
        return _certificate_pem(certificate) + _key_pem(key)


def stored(runtime: Runtime) -> Row | None:
    with runtime.db.read() as conn:
        return conn.execute(sa.select(certificate_authority)).first()


def _create(runtime: Runtime) -> Row:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _named(f"Rackwright CA {x509.random_serial_number() % 16**8:08x}")
    pem = _certificate_pem(
        _draft(name, key, _LIFETIME, "key_cert_sign", "crl_sign")
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
    )
    row = {"id": 1, "certificate": pem, "sealed_key": runtime.vault.seal(_key_pem(key))}
    with suppress(sa.exc.IntegrityError), runtime.db.write() as conn:  # Another process may be quicker.
        conn.execute(certificate_authority.insert(), row)
        said = f"Made a private CA with the SHA-256 fingerprint {pins.fingerprint(pins.certificates(pem))}."
        events.record(conn, events.Subject("site", "tls", "tls"), "created", said)
    made = stored(runtime)
    assert made is not None
    return made


def _draft(
    name: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta, *uses: str
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _SLOW_CLOCKS)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.KeyUsage(**{use: use in uses for use in _USES}), critical=True)
    )


def _named(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _alternative_names(names: Iterable[str]) -> list[x509.GeneralName]:
    found: list[x509.GeneralName] = []
    for name in sorted(set(names)):
        try:
            found.append(x509.IPAddress(ipaddress.ip_address(name.partition("%")[0])))
        except ValueError:
            with suppress(ValueError):
                found.append(x509.DNSName(name.encode("idna").decode()))
    return found


def _certificate_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def _key_pem(key: ec.EllipticCurvePrivateKey) -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()
