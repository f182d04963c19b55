"""Joining, and remembering who this host is."""

import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inspector.host import collector
from rackwright_common.atomic_files import write_atomically
from rackwright_common.auth import secret_values
from rackwright_common.errors import SetupError
from rackwright_common.host.duty import Host
from rackwright_common.host.link import Link
from rackwright_common.remote import RemoteError
from rackwright_common.text_files import read_text

LOG = logging.getLogger(__name__)

_FIRST_JOIN_PATIENCE = 15.0  # Someone is probably watching, and the URL may be wrong.


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    sysfs: Path
    default_name: str
    name: str | None = None
    url: str | None = None
    token: str | None = None
    device_file: Path | None = None
    cdi_dir: Path | None = None
    libvirt_uri: str | None = None


@dataclass
class _Saved:
    credential: str
    url: str
    name: str | None  # None until the portal has confirmed the join.
    macs: list[str]  # The machine's MACs, to notice a copied disk.


class Stopped(Exception):
    """The agent was asked to stop while it waited for the portal."""


def establish(settings: Settings, stop: threading.Event) -> Host:
    """Resume this host's membership, or join. Safe to repeat with the same arguments."""
    path, machine = settings.state_dir / "identity.json", collector.identity(settings.sysfs)
    saved = _load(path, settings, _macs(machine))
    reply = _resume(saved, settings, stop) if saved.name else None
    if reply is None:
        if not settings.token:
            raise SetupError("This host has not joined. Give --join TOKEN, from 'rackwright host token'.")
        write_atomically(path, json.dumps(asdict(saved)))
        name = settings.name or settings.default_name
        body = {"token": settings.token, "credential": saved.credential, "name": name, "inventory": machine}
        reply = _patiently(
            lambda: _ask_portal(saved, "POST", "/hosts/join", body), stop, _FIRST_JOIN_PATIENCE
        )
    saved.name = reply["name"]
    if settings.name not in (None, saved.name):
        LOG.warning("The token is for the host %s, which keeps its name: --name is ignored.", saved.name)
    write_atomically(path, json.dumps(asdict(saved)))
    waiting = (
        "" if reply["enabled"] else f" It takes no workloads until 'rackwright host enable {saved.name}'."
    )
    LOG.info("This is the host %s at %s.%s", saved.name, saved.url, waiting)
    link = Link(saved.credential, reply["catalog"])
    publish(settings.state_dir, reply["uuid"], reply["name"])
    places = settings.device_file, settings.cdi_dir, settings.libvirt_uri
    return Host(reply["name"], settings.state_dir, settings.sysfs, link, *places)


def publish(state_dir: Path, uuid: str, name: str) -> None:
    """For local users, who ask for a lease here by the host's uuid."""
    write_atomically(state_dir / "host.json", json.dumps({"uuid": uuid, "name": name}) + "\n", mode=0o644)


def _load(path: Path, settings: Settings, macs: list[str]) -> _Saved:
    if not path.exists():
        if not (settings.url and settings.token):
            raise SetupError(
                "This host has not joined. Give --join TOKEN and --url URL, from 'rackwright host token'."
            )
        return _Saved(secret_values.new(secret_values.HOST_CREDENTIAL), settings.url, None, macs)
    try:
        saved = _Saved(**json.loads(read_text(path)))
    except (ValueError, TypeError):
        raise SetupError(f"{path} is damaged. Remove it, and use 'rackwright host token --rejoin'.") from None
    if _is_other_machine(saved.macs, macs):
        raise SetupError(
            f"{path.parent} was made on other hardware, for the host {saved.name}. "
            "If the disk was cloned, remove the folder and join as a new host. "
            "If the hardware was replaced, remove identity.json and rejoin."
        )
    if settings.name and saved.name and settings.name != saved.name:
        raise SetupError(
            f"{path.parent} belongs to the host {saved.name}, so --name cannot be {settings.name}."
        )
    saved.url, saved.macs = settings.url or saved.url, macs or saved.macs
    return saved


def _resume(saved: _Saved, settings: Settings, stop: threading.Event) -> Any:
    """None if the credential no longer counts but there is a token to join with."""
    try:
        return _patiently(lambda: _ask_portal(saved, "GET", "/hosts/self"), stop, float("inf"))
    except RemoteError as error:
        if error.status != 401:
            raise
        if not settings.token:
            raise SetupError(
                f"{error} Join with a token from 'rackwright host token --rejoin {saved.name}'."
            ) from None
    saved.credential, saved.name = secret_values.new(secret_values.HOST_CREDENTIAL), None
    return None


def _ask_portal(saved: _Saved, method: str, path: str, body: object = None) -> Any:
    """The portal is under /identity where all services share a port, and otherwise at the root."""
    link = Link(saved.credential, {"portal": saved.url.rstrip("/")})
    for prefix in ("/identity", ""):
        try:
            return link.call("portal", method, prefix + path, body)
        except RemoteError as error:
            if error.status != 404:
                raise
    raise SetupError(f"{saved.url} is not a Rackwright server or its portal. Check --url.")


def _patiently(ask: Callable[[], Any], stop: threading.Event, patience: float) -> Any:
    give_up_at, pause = time.monotonic() + patience, 0.5
    while True:
        try:
            return ask()
        except RemoteError as error:
            if not error.may_pass or time.monotonic() + pause > give_up_at:
                raise
            LOG.warning("%s Trying again in %g s.", error, pause)
        if stop.wait(pause):
            raise Stopped
        pause = min(pause * 2, 8)


def _macs(machine: dict[str, Any]) -> list[str]:
    return sorted(filter(None, (nic["mac_address"] for nic in machine["interfaces"])))


def _is_other_machine(then: list[str], now: list[str]) -> bool:
    return bool(then and now and set(then).isdisjoint(now))
