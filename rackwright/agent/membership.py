"""Joining, and remembering who this host is."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from inspector.host import collector
from rackwright.agent import trust
from rackwright_common import portal_address
from rackwright_common.atomic_files import write_atomically
from rackwright_common.auth import secret_values
from rackwright_common.errors import SetupError
from rackwright_common.host.duty import Host
from rackwright_common.host.link import Link
from rackwright_common.remote import RemoteError
from rackwright_common.text_files import read_text
from rackwright_common.tls import pins

LOG = logging.getLogger(__name__)

SHORT_PATIENCE = 15.0  # Someone is probably watching, and the URL may be wrong.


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
    allow_plain_http: bool = False
    salt_config: Path | None = None
    reboot: Callable[[], None] | None = None
    patience: float = float("inf")  # With a portal that is away, once the host has joined.

    @property
    def authority(self) -> Path:
        return self.state_dir / "ca.pem"

    def link(self, credential: str, catalog: Mapping[str, str]) -> Link:
        trusted = self.authority if self.authority.exists() else None
        return Link(credential, catalog, trusted, allow_plain=self.allow_plain_http)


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
    settings.link(saved.credential, {"portal": saved.url})  # It refuses plain HTTP across a network.
    _learn_authority(saved, settings, stop)
    reply = _resume(saved, settings, stop) if saved.name else None
    if reply is None:
        if not settings.token:
            raise SetupError("This host has not joined. Give --join TOKEN, from 'rackwright host token'.")
        write_atomically(path, json.dumps(asdict(saved)))
        name = settings.name or settings.default_name
        body = {"token": settings.token, "credential": saved.credential, "name": name, "inventory": machine}
        reply = _patiently(
            lambda: _ask_portal(saved, settings, "POST", "/hosts/join", body), stop, SHORT_PATIENCE
        )
    saved.name = reply["name"]
    if settings.name not in (None, saved.name):
        LOG.warning("The token is for the host %s, which keeps its name: --name is ignored.", saved.name)
    write_atomically(path, json.dumps(asdict(saved)))
    waiting = (
        "" if reply["enabled"] else f" It takes no workloads until 'rackwright host enable {saved.name}'."
    )
    LOG.info("This is the host %s at %s.%s", saved.name, saved.url, waiting)
    link = settings.link(saved.credential, reply["catalog"])
    publish(settings.state_dir, reply["uuid"], reply["name"])
    places = (
        settings.device_file,
        settings.cdi_dir,
        settings.libvirt_uri,
        settings.salt_config,
        settings.reboot,
    )
    return Host(reply["name"], settings.state_dir, settings.sysfs, link, *places)


def is_revocation(error: RemoteError) -> bool:
    return error.status == 401 and secret_values.REVOKED in error.message


def turned_away(why: str, name: str | None) -> SetupError:
    return SetupError(
        f"{why} Join with a token from 'rackwright host token --rejoin {name}', "
        "or with a plain one if the host was retired.",
        code="not_a_member",
    )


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

    def may_pass(error: RemoteError) -> bool:
        return error.may_pass or (error.status == 401 and not (settings.token or is_revocation(error)))

    try:
        return _patiently(
            lambda: _ask_portal(saved, settings, "GET", "/hosts/self"), stop, settings.patience, may_pass
        )
    except RemoteError as error:
        if error.status != 401:
            raise
        if not settings.token:
            raise turned_away(error.message, saved.name) from None
        if is_revocation(error):  # One that is only unknown may yet count again, if this join fails.
            saved.credential, saved.name = secret_values.new(secret_values.HOST_CREDENTIAL), None
    return None


def _learn_authority(saved: _Saved, settings: Settings, stop: threading.Event) -> None:
    """Also over plain HTTP, so that a host that joined that way can later move to TLS."""
    pin = pins.pin_of(settings.token) if settings.token else None
    if settings.token and not pin:  # The site has a public CA.
        settings.authority.unlink(missing_ok=True)
    elif pin and not trust.holds(settings.authority, pin):
        _patiently(
            lambda: _at_portal(saved, lambda portal: trust.fetch(portal, pin, settings.authority)),
            stop,
            settings.patience if saved.name else SHORT_PATIENCE,
        )


def _ask_portal(saved: _Saved, settings: Settings, method: str, path: str, body: object = None) -> Any:
    def ask(portal: str) -> Any:
        return settings.link(saved.credential, {"portal": portal}).call("portal", method, path, body)

    return _at_portal(saved, ask)


def _at_portal(saved: _Saved, ask: Callable[[str], Any]) -> Any:
    for prefix in (portal_address.PREFIX, ""):
        try:
            return ask(saved.url.rstrip("/") + prefix)
        except RemoteError as error:
            if error.status != 404:
                raise
    raise SetupError(f"{saved.url} is not a Rackwright server or its portal. Check --url.")


def _patiently(
    ask: Callable[[], Any],
    stop: threading.Event,
    patience: float,
    may_pass: Callable[[RemoteError], bool] = lambda error: error.may_pass,
) -> Any:
    give_up_at, pause = time.monotonic() + patience, 0.5
    while True:
        try:
            return ask()
        except RemoteError as error:
            if not may_pass(error) or time.monotonic() + pause > give_up_at:
                raise
            # A machine that boots quickly asks before its deploy has been marked as done.
            said = error.body.get("error")
            is_early = isinstance(said, dict) and said.get("reason") == "node_busy"
            LOG.log(logging.INFO if is_early else logging.WARNING, "%s Trying again in %g s.", error, pause)
        if stop.wait(pause):
            raise Stopped
        pause = min(pause * 2, 8)


def _macs(machine: dict[str, Any]) -> list[str]:
    return sorted(filter(None, (nic["mac_address"] for nic in machine["interfaces"])))


def _is_other_machine(then: list[str], now: list[str]) -> bool:
    return bool(then and now and set(then).isdisjoint(now))
