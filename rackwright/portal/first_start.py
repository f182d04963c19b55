"""The first admin, and the clouds.yaml that signs in as them."""

import json
import logging
from contextlib import suppress
from pathlib import Path

import yaml

from rackwright.clouds import CLOUD, FILE_NAME
from rackwright_common import state_folder
from rackwright_common.atomic_files import write_atomically
from rackwright_common.auth import passwords, users
from rackwright_common.errors import Conflict, SetupError
from rackwright_common.runtime import Runtime
from rackwright_common.tls.identity import Identity

LOG = logging.getLogger(__name__)

ADMIN = "admin"
_FOLLOWS = "  # Follows --listen while this comment is here."


def ensure_admin(runtime: Runtime, auth_url: str) -> None:
    path = runtime.state_path / FILE_NAME
    with runtime.db.read() as conn:
        is_first = not users.any_exist(conn)
    try:
        if is_first:
            with suppress(Conflict):  # Another copy of the portal was quicker.
                _create_admin(runtime, path, auth_url)
        if path.exists():
            needs_tls = auth_url.startswith("https:") or runtime.conf.ssl.proxy_ca_file not in (
                None,
                "",
                "system",
            )
            _follow_address(path, auth_url, runtime.part(Identity).authority_file() if needs_tls else None)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from error


def _create_admin(runtime: Runtime, path: Path, auth_url: str) -> None:
    password = passwords.generate()
    password_hash = passwords.hashed(password, runtime.conf.identity.password_hash_rounds)
    auth = {"auth_url": auth_url, "username": ADMIN, "password": password, "project_name": ADMIN}
    cloud = {
        "auth": auth | {"user_domain_name": "Default", "project_domain_name": "Default"},
        "auth_type": "password",
        "identity_api_version": "3",
        "accelerator_default_microversion": "2.3",
    }
    text = yaml.safe_dump({"clouds": {CLOUD: cloud}}, sort_keys=False).replace(auth_url, auth_url + _FOLLOWS)
    state_folder.create(path.parent)
    with runtime.db.write() as conn:
        admin = users.create(conn, ADMIN, password_hash)
        users.grant(conn, admin, "admin", ADMIN)
        users.grant(conn, admin, "admin", None)
        if path.exists():  # It signs in to another database, and may be the only copy of that password.
            path.replace(path.with_name(f"{FILE_NAME}.before-{admin.id[:8]}"))
        write_atomically(path, text)  # Before the commit, so that no crash leaves a password that nobody has.
    LOG.info("Created the user %s. Its password is in %s.", ADMIN, path)


def _follow_address(path: Path, auth_url: str, authority: Path | None) -> None:
    lines = path.read_bytes().splitlines(keepends=True)
    ending = f"auth_url: {auth_url}{_FOLLOWS}\n".encode()
    current = [
        line.partition(b"auth_url:")[0] + ending if _FOLLOWS.encode() in line else line for line in lines
    ]
    text = b"".join(current)
    if authority and ending in text and b"cacert:" not in text:
        text = text.replace(
            b"    auth:\n", f"    cacert: {json.dumps(str(authority))}\n    auth:\n".encode(), 1
        )
    if text != b"".join(lines):
        write_atomically(path, text)
