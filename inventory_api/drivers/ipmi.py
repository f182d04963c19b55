"""The ipmi driver. pyghmi speaks the protocol, in a process of its own for each conversation."""

import functools
import json
import re
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from inventory_api.drivers.interface import BmcError, PowerReading, checked
from inventory_api.drivers.ipmi_workers import Workers
from inventory_api.signals import Signals, ip_address
from inventory_api.states import Power
from rackwright_common.errors import Invalid
from rackwright_common.http.models import LenientInput
from rackwright_common.runtime import Runtime

# The numbers are those of the IPMI 2.0 specification, chapter 28.
BOOT_DEVICES = {"pxe": 0x04, "disk": 0x08, "cdrom": 0x14, "bios": 0x18, "safe": 0x0C}
_CHASSIS, _STATUS, _CONTROL, _SET_BOOT, _GET_BOOT = 0, 1, 2, 8, 9
_OFF, _ON, _SOFT_OFF = 0, 1, 5
_BOOT_FLAGS, _VALID, _PERSISTENT, _UEFI, _DEVICE_BITS = 5, 0x80, 0x40, 0x20, 0x3C
_KEEP_FLAGS_PAST_A_MINUTE = [3, 0x08]
_BUSY_CODES = (0xC0, 0xC3, 0xD2, 0xD5)
_PRIVILEGES = {"USER": 2, "OPERATOR": 3, "ADMINISTRATOR": 4}


def _host(text: str) -> str:
    if ip_address(text):
        return text.strip().strip("[]")
    if re.fullmatch(r"(?![0-9.]+$)[A-Za-z0-9_]([A-Za-z0-9._-]{0,252})", text):
        return text
    hint = (
        "A port goes in ipmi_port"
        if ":" in text
        else "An address has four numbers up to 255, with no leading zeros"
    )
    raise ValueError(f"this must be an IP address or a host name. {hint}")


Text = Annotated[str, Field(coerce_numbers_to_str=True)]


class Access(LenientInput):
    ipmi_address: Annotated[str, AfterValidator(_host)] = Field(description="The BMC's address or name.")
    ipmi_port: int = Field(default=623, ge=1, le=65535, description="Its UDP port, if not 623.")
    ipmi_username: Text = Field(default="", max_length=16, description="The user on the BMC.")
    ipmi_password: Text = Field(default="", description="That user's password.")
    ipmi_priv_level: Annotated[
        Literal["USER", "OPERATOR", "ADMINISTRATOR"], BeforeValidator(lambda text: str(text).upper())
    ] = Field(default="ADMINISTRATOR", description="USER, OPERATOR or ADMINISTRATOR.")
    ipmi_hex_kg_key: Text = Field(default="", description="The BMC's Kg key, in hex.")
    # Without it, commands meant for one blade would go to its chassis.
    ipmi_bridging: Literal["no"] = Field(default="no", description="Only no: bridging is not supported.")


def check(driver_info: Mapping[str, Any]) -> Access:
    return checked(Access, driver_info)


class IpmiBmc:
    def __init__(self, runtime: Runtime, driver_info: Mapping[str, Any]) -> None:
        self._runtime, self._access = runtime, check(driver_info)
        host, port = self._access.ipmi_address, self._access.ipmi_port
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self.time_limit: float = runtime.conf.ipmi.command_retry_timeout
        self._give_up_at = time.monotonic() + self.time_limit

    def power(self) -> PowerReading:
        status = self._command("read the power state", _STATUS, [], length=1)
        return PowerReading(Power.ON if status[0] & 1 else Power.OFF)

    def set_power(self, state: Power, *, soft: bool) -> None:
        self._command(f"set {state}", _CONTROL, [_ON if state == Power.ON else _SOFT_OFF if soft else _OFF])

    def boot_device(self) -> tuple[str | None, bool]:
        _, _, flags, device, *_ = self._command(
            "read the boot device", _GET_BOOT, [_BOOT_FLAGS, 0, 0], length=4
        )
        names = {number: name for name, number in BOOT_DEVICES.items()}
        return names.get(device & _DEVICE_BITS), bool(flags & _PERSISTENT)

    def set_boot_device(self, device: str, *, persistent: bool, uefi: bool) -> None:
        # Some BMCs lack this setting, and then the machine is simply powered on in time.
        self._ask(
            "set the boot device",
            {"netfn": _CHASSIS, "command": _SET_BOOT, "data": _KEEP_FLAGS_PAST_A_MINUTE},
        )
        flags = _VALID | _PERSISTENT * persistent | _UEFI * uefi
        self._command("set the boot device", _SET_BOOT, [_BOOT_FLAGS, flags, BOOT_DEVICES[device], 0, 0, 0])

    def change_media(self, url: str | None) -> None:
        raise Invalid("IPMI has no virtual media. Use the driver redfish.")

    def signals(self) -> Signals:
        found = self._ask("read the machine's identity", {"identify": True})
        return Signals.of(serial=found["serial"], bmc_addresses=found["addresses"])

    def report(self) -> dict[str, Any]:
        raise Invalid("IPMI cannot list a machine's hardware. Use the inspect_interface agent.")

    def close(self) -> None:
        """The worker then logs out, since a BMC has only a few sessions."""
        if "_worker" in vars(self):
            self._worker.close()

    def _command(self, action: str, command: int, data: list[int], *, length: int = 0) -> list[int]:
        reply = self._ask(action, {"netfn": _CHASSIS, "command": command, "data": data})
        if reply["refusal"] or len(reply["data"]) < length:
            cause = str(reply["refusal"] or "its answer is too short").rstrip(".")
            busy = reply["code"] in _BUSY_CODES or reply["code"] > 0xFF  # pyghmi's own code for a timeout.
            raise BmcError(f"The BMC at {self.address} failed to {action}: {cause}.", may_pass=busy)
        return list(reply["data"])

    def _ask(self, action: str, request: Mapping[str, Any]) -> dict[str, Any]:
        failed, line = f"The BMC at {self.address} failed to {action}", b""
        with suppress(OSError):
            self._worker.settimeout(max(self._give_up_at - time.monotonic(), 0.001))
            self._worker.sendall(json.dumps(request).encode() + b"\n")
            while not line.endswith(b"\n") and (more := self._worker.recv(65536)):
                line += more
        if not line.endswith(b"\n"):
            raise BmcError(f"{failed}: no answer came within {self.time_limit} s.", may_pass=True)
        reply: dict[str, Any] = json.loads(line)
        if "failure" in reply:
            cause, may_pass = _explained(reply["failure"])
            raise BmcError(f"{failed}: {cause}.", may_pass=may_pass)
        return reply

    @functools.cached_property
    def _worker(self) -> socket.socket:
        access = self._access
        if len(access.ipmi_password.encode()) > 20:
            raise Invalid("driver_info.ipmi_password: IPMI allows at most 20 bytes.")
        if not re.fullmatch(r"([0-9a-fA-F]{2}){0,20}", access.ipmi_hex_kg_key):
            raise Invalid("driver_info.ipmi_hex_kg_key: this must be up to 20 pairs of hex digits.")
        login = access.model_dump() | {"privilege": _PRIVILEGES[access.ipmi_priv_level]}
        worker = self._runtime.part(Workers).start_one()
        worker.sendall(json.dumps(login | {"seconds": self._give_up_at - time.monotonic()}).encode() + b"\n")
        return worker


def _explained(failure: str) -> tuple[str, bool]:
    """pyghmi's words in an operator's, and whether trying again may help."""
    if re.search(
        r"password|unauthorized name|invalid user|null user|integrity|invalid data field", failure, re.I
    ):
        return f"it refused ipmi_username and ipmi_password ({failure})", False
    if re.search(r"role|privilege", failure, re.I):
        return f"it refused ipmi_priv_level ({failure})", False
    if failure in ("", "None", "timeout"):
        return "nothing answers on that UDP port. Is IPMI over LAN switched on", True
    return failure.rstrip("."), True
