"""The redfish driver, on sushy. sushy is imported on first use, because it is slow to load."""

import functools
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from inventory_api.drivers import redfish_inventory
from inventory_api.drivers.interface import BmcError, PowerReading, checked
from inventory_api.signals import Signals, host_of, ip_address
from inventory_api.states import Power
from rackwright_common.errors import some
from rackwright_common.http.models import LenientInput
from rackwright_common.remote import direct_session, root_cause
from rackwright_common.runtime import Runtime

BOOT_DEVICES = {"pxe": "Pxe", "disk": "Hdd", "cdrom": "Cd", "bios": "BiosSetup", "uefihttp": "UefiHttp"}
_CONNECT_TIMEOUT = 5
_READINGS = {
    "On": PowerReading(Power.ON),
    "Off": PowerReading(Power.OFF),
    "PoweringOn": PowerReading(Power.ON, settled=False),
    "PoweringOff": PowerReading(Power.OFF, settled=False),
    "Paused": PowerReading(Power.ON),
}


def _base_url(address: str) -> str:
    if ":" in (ip_address(address) or "") and "[" not in address:
        address = f"[{address}]"
    parts = urlsplit(address if "://" in address else f"https://{address}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username:
        raise ValueError("this must be a URL such as https://10.0.0.5, with no user name in it")
    return f"{parts.scheme}://{parts.netloc}"


class Access(LenientInput):
    redfish_address: Annotated[str, Field(max_length=255), AfterValidator(_base_url)] = Field(
        description="The BMC's URL, or its address for HTTPS."
    )
    redfish_username: str = Field(default="", coerce_numbers_to_str=True, description="The user on the BMC.")
    redfish_password: str = Field(default="", description="That user's password.")
    # A path only: with a host in it, sushy would send the password there.
    redfish_system_id: Annotated[str, Field(pattern=r"^/[^/\s]\S*$")] | None = Field(
        default=None, description="The system's path, if the BMC has several."
    )
    redfish_verify_ca: Annotated[bool | str, Field(union_mode="left_to_right")] = Field(
        default=True, description="The file of the BMC's CA, or false to trust any certificate."
    )


def check(driver_info: Mapping[str, Any]) -> Access:
    return checked(Access, driver_info)


class RedfishBmc:
    def __init__(self, runtime: Runtime, driver_info: Mapping[str, Any]) -> None:
        self._access, self._options = check(driver_info), runtime.conf.redfish
        self._read_timeout: int = self._options.read_timeout
        self._started, self._allowed = time.monotonic(), 2 * self._read_timeout
        self.address = self._access.redfish_address
        self.time_limit: float = 3 * self._read_timeout + _CONNECT_TIMEOUT

    def power(self) -> PowerReading:
        with self._explained("read the power state"):
            state = self._system.json.get("PowerState")
        if state not in _READINGS:
            raise BmcError(f"The BMC at {self.address} reports the power state {state!r}.", may_pass=True)
        return _READINGS[state]

    def set_power(self, state: Power, *, soft: bool) -> None:
        import sushy

        kind = "On" if state == Power.ON else "GracefulShutdown" if soft else "ForceOff"
        with self._explained(f"set {state}"):
            self._system.reset_system(sushy.ResetType(kind))

    def boot_device(self) -> tuple[str | None, bool]:
        with self._explained("read the boot device"):
            boot = self._system.json.get("Boot") or {}
            target, lasts = boot.get("BootSourceOverrideTarget"), boot.get("BootSourceOverrideEnabled")
        device = next((name for name, spelled in BOOT_DEVICES.items() if spelled == target), None)
        return (None if lasts == "Disabled" else device), lasts == "Continuous"

    def set_boot_device(self, device: str, *, persistent: bool, uefi: bool) -> None:
        """The boot mode is the firmware's own setting, and stays."""
        import sushy

        lasts = sushy.BootSourceOverrideEnabled("Continuous" if persistent else "Once")
        with self._explained("set the boot device"):
            self._system.set_system_boot_options(sushy.BootSource(BOOT_DEVICES[device]), lasts)

    def change_media(self, url: str | None) -> None:
        with self._explained("insert the virtual CD" if url else "eject the virtual CD"):
            drive = self._cd_drive()
            if drive.inserted:
                drive.eject_media()
            if url:
                drive.insert_media(url)

    def report(self) -> dict[str, Any]:
        from sushy import exceptions

        def fetch(path: str) -> dict[str, Any] | None:
            try:
                document = self._system._conn.get(path).json()
            except (exceptions.ServerSideError, exceptions.BadRequestError, ValueError):
                broken.append(path)
            except exceptions.ResourceNotFoundError:
                pass
            else:
                return document if isinstance(document, dict) else None
            return None

        broken: list[str] = []
        self._allowed = self._options.inventory_timeout
        with self._explained("list the machine's hardware"):
            found = redfish_inventory.report(self._system.json, fetch, ip_address(host_of(self.address)))
        if broken and not found["inventory"]["disks"]:
            del found["inventory"]["disks"]  # Not known, which is not the same as none.
        return found | {"error": f"The BMC failed to give {some(broken, 10)}." if broken else None}

    def close(self) -> None:
        """Every request has closed its own connection."""

    def signals(self) -> Signals:
        import sushy

        macs, addresses = [], []
        with self._explained("read the machine's identity"):
            serial = self._system.serial_number
            # Many BMCs list no NICs, or only while the machine is on.
            with suppress(sushy.exceptions.MissingAttributeError, sushy.exceptions.HTTPError):
                macs = [nic.mac_address for nic in self._system.ethernet_interfaces.get_members()]
        with suppress(OSError):
            addresses = [entry[4][0] for entry in socket.getaddrinfo(urlsplit(self.address).hostname, None)]
        return Signals.of(macs=macs, serial=serial, bmc_addresses=addresses)

    def _cd_drive(self) -> Any:
        """Redfish has moved the drives from the manager to the system, and BMCs have them in either."""
        for owner in self._media_owners():
            for drive in owner.virtual_media.get_members() if "VirtualMedia" in owner.json else ():
                if {"CD", "DVD"} & set(drive.json.get("MediaTypes") or ()):
                    return drive
        raise LookupError("it has no virtual CD drive. It may need a licence for that.")

    def _media_owners(self) -> Iterator[Any]:
        yield self._system
        if self._system.json.get("Links", {}).keys() & {"ManagedBy", "Managers"}:
            yield from self._system.managers

    @functools.cached_property
    def _system(self) -> Any:
        import sushy.auth
        import sushy.connector

        access = self._access
        connector = sushy.connector.Connector(
            self.address,
            verify=access.redfish_verify_ca,
            response_callback=self._stop_if_late,
            server_side_retries=1,  # sushy reads 0 as "try three times".
            default_request_timeout=self._read_timeout,
            connect_timeout=_CONNECT_TIMEOUT,
        )
        connector._session = direct_session()  # sushy has no option for this.
        connector._session.headers["Connection"] = "close"
        # Basic authentication leaves no session behind on the BMC if this process is killed.
        auth = sushy.auth.BasicAuth(access.redfish_username, access.redfish_password)
        return sushy.Sushy(self.address, auth=auth, connector=connector).get_system(access.redfish_system_id)

    def _stop_if_late(self, _response: object) -> None:
        if time.monotonic() - self._started > self._allowed:
            raise TimeoutError(f"its answers took more than {self._allowed} s in all")

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        from sushy import exceptions

        failed = f"The BMC at {self.address} failed to {action}"
        try:
            yield
        except exceptions.AccessError:
            raise BmcError(f"{failed}: it refused redfish_username and redfish_password.") from None
        except exceptions.UnknownDefaultError:
            raise BmcError(
                f"{failed}: it does not have exactly one system, so set redfish_system_id."
            ) from None
        except (exceptions.ConnectionError, OSError) as error:
            cause = root_cause(error)
            hint = " Set redfish_verify_ca to its CA's file, or to false." if "CERTIFICATE" in cause else ""
            raise BmcError(f"{failed}: {cause}.{hint}", may_pass=not hint) from None
        except Exception as error:  # A reply that is not Redfish can make sushy raise anything.
            raise BmcError(
                f"{failed}: {error}", may_pass=isinstance(error, exceptions.ServerSideError)
            ) from None
