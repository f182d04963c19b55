"""Checks of this machine's own files."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cryptography import x509

from inventory_api import images
from inventory_api.boot import dhcp_settings, dnsmasq, networks, programs, scripts, supervisor
from inventory_api.image_data import files
from rackwright.upkeep.doctor import Finding, ok
from rackwright_common import config_files, singletons
from rackwright_common.errors import NotFound, SetupError, some
from rackwright_common.runtime import Runtime
from rackwright_common.text_files import read_text
from rackwright_common.tls import authority, pins
from rackwright_common.tls.identity import Identity

_SOON = timedelta(days=21)
_FULL, _LOW = 64 * 2**20, 2**30


def disk(runtime: Runtime) -> Iterator[Finding]:
    if not (folder := runtime.state_path).is_dir():
        yield Finding("failed", f"There is no state folder {folder}.", "Run 'rackwright init'.")
        return
    said = f"{folder} has {(free := shutil.disk_usage(folder).free) / 2**30:.1f} GiB free."
    advice = "Delete cache/ in it, old *.backup files or unused images, or enlarge the disk."
    yield ok(said) if free >= _LOW else Finding("failed" if free < _FULL else "warning", said, advice)


def certificates(runtime: Runtime) -> Iterator[Finding]:
    conf = runtime.conf
    runtime.part(Identity)
    named = {name: conf.ssl[name] for name in ("cert_file", "ca_file", "proxy_ca_file")}
    paths = [config_files.located(conf, each) for each in named.values() if each not in (None, "", "system")]
    for path in paths:
        yield _validity(
            str(path), read_text(path), f"Renew it. {'No restart is needed.' * (path == paths[0])}"
        )
    if not named["cert_file"]:
        stored = authority.stored(runtime)
        advice = "Check this machine's clock."
        yield (
            _validity("The private CA", stored.certificate, advice) if stored else ok("No CA is needed yet.")
        )


def _validity(what: str, pem: str, advice: str) -> Finding:
    now, chain = datetime.now(UTC), list(map(x509.load_der_x509_certificate, pins.certificates(pem)))
    begins, ends = (
        max(each.not_valid_before_utc for each in chain),
        min(each.not_valid_after_utc for each in chain),
    )
    if begins > now:
        return Finding(
            "failed", f"{what} is not valid until {begins:%Y-%m-%d %H:%M} UTC.", "Check the clock."
        )
    if ends < now + _SOON:
        verb = "expired" if ends < now else "expires"
        return Finding(
            "failed" if ends < now else "warning", f"{what} {verb} on {ends:%Y-%m-%d}.", advice.strip()
        )
    return ok(f"{what} is valid until {ends:%Y-%m-%d}.")


def boot_files(runtime: Runtime) -> Iterator[Finding]:
    conf = runtime.conf
    serves_dhcp = bool(conf.dnsmasq.subnet)
    found = list(_dhcp(runtime)) if serves_dhcp else []
    try:
        for part in scripts.PARTS:
            with runtime.db.read() as conn:
                image = scripts.image(conn, conf, part, None)
            with images.open_data(runtime, image) as file:
                if not file.read(1):
                    raise NotFound(f"The image {image.name} is empty.")
    except NotFound as error:
        if not (serves_dhcp or conf.pxe.inspector_url or conf.firewall.dnsmasq_interface):
            yield ok("Network boot is not set up.")
            return
        advice = "Run 'rackwright ramdisk build', then 'rackwright ramdisk upload'."
        found.append(Finding("failed", f"{error.message.partition('. ')[0].rstrip('.')}.", advice))
    yield from found or [
        ok("The kernel and the ramdisk are stored" + ", and DHCP is served" * serves_dhcp + ".")
    ]


def _dhcp(runtime: Runtime) -> Iterator[Finding]:
    conf = runtime.conf
    needs = [
        lambda: programs.find("dnsmasq", "dnsmasq-base"),
        lambda: supervisor.uses_nftables(runtime) and programs.find("nft", "nftables"),
        lambda: [
            dnsmasq.loader(conf, name) for name in (dhcp_settings.BIOS_LOADER, dhcp_settings.UEFI_LOADER)
        ],
    ]
    for need in needs:
        try:
            need()  # type: ignore[no-untyped-call]
        except SetupError as error:
            cause, _, advice = error.message.rpartition(". ")
            yield Finding("failed", f"{cause}.", advice)
    if not ((interface := conf.firewall.dnsmasq_interface) and networks.addresses_of(interface)):
        advice = "Set [firewall] dnsmasq_interface to one that has, as 'ip address' shows it."
        yield Finding("failed", f"The boot interface {interface or ''} has no address.", advice)
    with runtime.db.read() as conn:
        if not singletons.holder_of(conn, supervisor.lease_name(conf)):
            advice = "Start the inspector service. Under systemd it needs 'rackwright init --network-boot'."
            yield Finding("failed", "No machine serves DHCP.", advice)


def image_files(runtime: Runtime) -> Iterator[Finding]:
    def is_here(uuid: str, size: int) -> bool:
        return (path := files.path(runtime.state_path, uuid)).exists() and path.stat().st_size == size

    if absent := [
        each.name or each.uuid for each in images.in_files(runtime.db) if not is_here(each.uuid, each.size)
    ]:
        advice = (
            "Run 'rackwright db upgrade' on the machine that has them, which moves them into the database."
            if images.are_stored_in_database(runtime.conf, runtime.db)
            else "Share images/ between the machines, or upload them again."
        )
        yield Finding(
            "failed", f"The files of these are not whole on this machine: {some(absent, 10)}.", advice
        )
    else:
        yield ok("The data of all is within reach.")
