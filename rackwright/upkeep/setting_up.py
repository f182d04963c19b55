"""Making a machine a server: its user, config, key and units. The config and the key are never replaced."""

import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rackwright import systemd_units as units
from rackwright_common import key_files
from rackwright_common.atomic_files import write_atomically
from rackwright_common.config_files import literal
from rackwright_common.db import engines
from rackwright_common.errors import SetupError
from rackwright_common.text_files import read_text

_HIDDEN = "/home", "/root", "/tmp", "/var/tmp", "/run/user"  # From the services, by their units.
_ORIGIN = "# Written by 'rackwright init', which replaces it. Make changes with 'systemctl edit'.\n"


class Wishes(NamedTuple):
    root: Path
    config: Path
    state: Path
    listen: str | None
    database: str | None
    transport_url: str | None
    key_file: Path | None
    network_boot: bool


def set_up(wishes: Wishes) -> Iterator[str]:
    """Says what it did."""
    _check(wishes)
    keys = _keys(wishes)
    try:
        sysusers = _inside(wishes.root, "/etc/sysusers.d/rackwright.conf")
        yield _put(sysusers, units.SYSUSERS)
        owner = _make_user(wishes.root, sysusers)
        if (config := _inside(wishes.root, wishes.config)).exists():
            yield f"Kept {config}."
        else:
            yield _put(config, _config(wishes), 0o640)
        (state := _inside(wishes.root, wishes.state)).parent.mkdir(parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
        if keys:
            key_files.write(state / key_files.NAME, keys)
        yield f"{'Wrote' if keys else 'Kept'} {state / key_files.NAME}."
        if owner:
            os.chown(config, -1, owner[1])
            os.chown(state, *owner)
        yield from _write_units(wishes)
    except OSError as error:
        raise SetupError(
            f"Cannot write {error.filename}: {error.strerror}. Run this as root, or give --root."
        ) from error


def _check(wishes: Wishes) -> None:
    for path in (wishes.config, wishes.state, Path(sys.executable)):
        if not re.fullmatch(r"/[\w .,+=@/-]*", str(path)):
            raise SetupError(f"{path} has characters that do not suit a unit file. Choose another place.")
    is_real = wishes.root == Path("/")
    for path in (
        wishes.config,
        wishes.state,
        *(Path(each) for each in (sys.prefix, sys.base_prefix) if is_real),
    ):
        if hidden := next((each for each in _HIDDEN if path.is_relative_to(each)), None):
            raise SetupError(
                f"The services cannot see {hidden}, so they could not use {path}. Keep the config, the state "
                "folder and Rackwright's Python elsewhere, such as under /etc, /var/lib and /opt."
            )
    settings = wishes.listen, wishes.database, wishes.transport_url
    config = _inside(wishes.root, wishes.config)
    if config.exists() and any(each and literal(each) not in read_text(config) for each in settings):
        raise SetupError(f"{config} exists, and is never replaced. Edit it, and leave out these options.")
    if not all(each.isprintable() and each == each.strip() for each in settings if each):
        raise SetupError("An option has a line break, or a space at its end.")
    if wishes.listen and not re.fullmatch(r"[A-Za-z0-9.-]+|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,}", wishes.listen):
        raise SetupError("--listen-address takes an address without a port, such as 0.0.0.0.")
    if wishes.database:
        engines.parsed_url(wishes.database, "--database")
    if wishes.transport_url and not wishes.transport_url.startswith("rabbit://"):
        raise SetupError(
            "--transport-url is not a URL such as rabbit://USER:PASSWORD@HOST:5672/VIRTUAL_HOST."
        )


def _keys(wishes: Wishes) -> list[key_files.Key]:
    """Those to write."""
    present = key_files.read(path := _inside(wishes.root, wishes.state) / key_files.NAME)
    if not wishes.key_file:
        return [] if present else [key_files.Key.new()]
    if not (given := key_files.read(wishes.key_file)):
        raise SetupError(f"There is no key in {wishes.key_file}.")
    if present and present != given:
        raise SetupError(
            f"{path} exists with other keys, and is never replaced. Move it away if it is unused."
        )
    return [] if present else given


def _config(wishes: Wishes) -> str:
    def line(name: str, value: object, example: str) -> str:
        return f"{name} = {literal(str(value))}" if value else f"#{name} = {example}"

    return f"""\
# rackwright.conf.sample, in the source's etc folder, has every option. Write $$ for a dollar sign.
[DEFAULT]
state_path = {wishes.state}
{line("listen_address", wishes.listen, "0.0.0.0")}
{line("transport_url", wishes.transport_url, "rabbit://USER:PASSWORD@HOST:5672/VIRTUAL_HOST")}
#use_json = true

[database]
{line("connection", wishes.database, "postgresql://USER:PASSWORD@HOST/rackwright")}

[metrics]
token = {secrets.token_urlsafe(32)}

[alerts]
#webhook_url = https://HOST/PATH
"""


def _make_user(root: Path, sysusers: Path) -> tuple[int, int] | None:
    """Its uid and gid. None in a root that someone else fills for a look, or for a package."""
    program = shutil.which("systemd-sysusers")
    if root != Path("/") and not (program and os.geteuid() == 0):
        return None
    if not program:
        raise SetupError(
            "This machine has no systemd-sysusers. Without systemd, run 'rackwright serve' yourself."
        )
    done = subprocess.run([program, f"--root={root}", sysusers], capture_output=True, text=True)
    for entry in _inside(root, "/etc/passwd").read_text().splitlines() if not done.returncode else ():
        if (fields := entry.split(":"))[0] == units.USER:
            return int(fields[2]), int(fields[3])
    raise SetupError(f"Cannot create the user {units.USER}: {done.stderr.strip()}")


def _write_units(wishes: Wishes) -> Iterator[str]:
    folder = _inside(wishes.root, "/etc/systemd/system")
    places = units.Places(f"{units.quoted(Path(sys.executable))} -m rackwright", wishes.config, wishes.state)
    for name, text in (written := units.server_units(places)).items():
        _put(folder / name, _ORIGIN + text)
    yield f"Wrote {len(written)} units in {folder}."
    for name in (units.ALL_IN_ONE, "rackwright-inspector.service") if wishes.network_boot else ():
        yield _put(folder / f"{name}.d/network-boot.conf", units.NETWORK_BOOT)


def _put(path: Path, text: str, mode: int = 0o644) -> str:
    previous = os.umask(0o022)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    finally:
        os.umask(previous)
    write_atomically(path, text, mode=mode)
    return f"Wrote {path}."


def _inside(root: Path, path: Path | str) -> Path:
    return root / Path(path).relative_to("/")
