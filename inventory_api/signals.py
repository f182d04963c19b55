"""The values that can tell one machine from another, cleaned of those that cannot."""

import functools
import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

_MOST_MACS = 256
# What vendors leave in the serial number field when they do not fill it in.
_PLACEHOLDER = re.compile(
    r"(.)\1*|0?1234567890?|none|null|n/?a|unknown|empty|default( string)?|invalid|o\.?e\.?m\.?|tbd"
    r"|not (specified|available|applicable|present|provided|settable)|to be filled.*|[-0 .]+"
    r"|((system|chassis|base ?board) )?serial( number)?",
    re.IGNORECASE,
)
# HPE's BMCs give every machine's USB interface an address from this block.
_SHARED_MAC_PREFIX = "fa:4b:7f:"
_TWELVE_DIGITS = re.compile(r"[0-9a-f]{12}")
_SEPARATORS = str.maketrans("", "", "-:. ")
_SIX_GROUPS = re.compile(r"[0-9a-f]{1,2}(:[0-9a-f]{1,2}){5}")


def mac_address(text: object) -> str | None:
    """The canonical spelling of a 48-bit address, in any usual notation or PXELINUX's; otherwise None."""
    if not isinstance(text, str):
        return None
    text = text.strip().lower().removeprefix("0x")
    if len(text) < 17 and _SIX_GROUPS.fullmatch(text):  # BSD's arp leaves leading zeros out.
        text = "".join(group.zfill(2) for group in text.split(":"))
    digits = text.translate(_SEPARATORS)
    digits = digits[2:] if len(digits) == 14 and text.startswith("01-") else digits
    if not _TWELVE_DIGITS.fullmatch(digits) or digits in ("0" * 12, "f" * 12):
        return None
    return bytes.fromhex(digits).hex(":")


def own_mac(text: object) -> str | None:
    mac = mac_address(text)
    return None if mac is None or mac.startswith(_SHARED_MAC_PREFIX) else mac


def serial_number(text: object) -> str | None:
    number = text.replace("\0", "").strip()[:255] if isinstance(text, str) else ""
    return number if number and number.isprintable() and not _PLACEHOLDER.fullmatch(number) else None


def ip_address(text: object) -> str | None:
    """Without brackets or zone. None for what is no address, and for those that mean "not set"."""
    return _parsed_address(text) if isinstance(text, str) and 0 < len(text) < 100 else None


@functools.lru_cache(1024)
def _parsed_address(text: str) -> str | None:
    try:
        bare = text.strip().strip("[]")
        address = ipaddress.ip_address(bare.partition("%")[0] if ":" in bare else bare)
    except ValueError:
        return None
    return None if address.is_unspecified else str(address)


def host_of(address: object) -> str | None:
    """The host in a BMC's address, which may be bare or a URL, and may have a port."""
    text = str(address).strip()
    try:
        host = ip_address(text) or urlsplit(text if "://" in text else f"//{text}").hostname
    except ValueError:
        return None
    return ip_address(host) or host


@dataclass(frozen=True)
class Signals:
    macs: tuple[str, ...] = ()
    serial: str | None = None
    bmc_addresses: tuple[str, ...] = ()
    boot_mac: str | None = None  # Also among `macs`.

    @classmethod
    def of(
        cls,
        *,
        macs: Iterable[object] = (),
        serial: object = None,
        bmc_addresses: Iterable[object] = (),
        boot_mac: object = None,
    ) -> "Signals":
        """Keep only the values that can identify a machine."""
        return cls(
            tuple(sorted(set(filter(None, map(own_mac, (*macs, boot_mac)))))[:_MOST_MACS]),
            serial_number(serial),
            tuple(sorted(set(filter(None, map(ip_address, bmc_addresses))))),
            own_mac(boot_mac),
        )

    def by_kind(self) -> dict[str, tuple[str, ...]]:
        return {"mac": self.macs, "serial": (self.serial,) if self.serial else (), "bmc": self.bmc_addresses}

    def __str__(self) -> str:
        labels = {"mac": "MAC", "serial": "serial number", "bmc": "BMC address"}
        known = [
            f"{labels[kind]} {', '.join(values[:8])}" for kind, values in self.by_kind().items() if values
        ]
        return "; ".join(known) or "no MAC, serial number or BMC address"
