"""What guest agents say of their addresses. A guest can be slow to answer, so nothing waits for one."""

import ipaddress
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from compute_api.host.guests.hypervisor import Domain, calling
from rackwright_common.errors import RackwrightError

_MOST = 16
_PATIENCE = 3


class Addresses:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._known: dict[str, list[str]] = {}
        self._asking: threading.Thread | None = None

    def of(self, stay: str) -> list[str] | None:
        return self._known.get(stay)

    def ask(self, domains: Mapping[str, Domain]) -> None:
        if (domains or self._known) and not (self._asking and self._asking.is_alive()):
            self._asking = threading.Thread(target=self._ask, args=(domains,), daemon=True)
            self._asking.start()

    def _ask(self, domains: Mapping[str, Domain]) -> None:
        known = {stay: addresses for stay, addresses in self._known.items() if stay in domains}
        for stay, domain in domains.items():
            if domain.has_agent:
                with suppress(RackwrightError), calling() as libvirt:
                    domain.handle.agentSetResponseTimeout(_PATIENCE)
                    nics = domain.handle.interfaceAddresses(libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_AGENT)
                    own = (nic for nic in nics.values() if nic["hwaddr"] == domain.mac)
                    known[stay] = usable(each["addr"] for nic in own for each in nic["addrs"] or ())
        if known != self._known:
            self._known = known
            self._wake()


def usable(texts: Iterable[str]) -> list[str]:
    """A guest may say anything."""
    found = set()
    for text in texts:
        with suppress(ValueError):
            if "%" not in text and not (address := ipaddress.ip_address(text)).is_link_local:
                found.add((address.version, str(address)))
    return [text for _, text in sorted(found)[:_MOST]]
