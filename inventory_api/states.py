"""The names of a node's states. Provision and power states are Ironic's; steps are our own."""

from enum import StrEnum
from typing import TypedDict


class Provision(StrEnum):
    ENROLL = "enroll"
    VERIFYING = "verifying"
    MANAGEABLE = "manageable"
    INSPECTING = "inspecting"
    INSPECT_WAIT = "inspect wait"
    INSPECT_FAILED = "inspect failed"
    AVAILABLE = "available"
    ACTIVE = "active"


class Power(StrEnum):
    ON = "power on"
    OFF = "power off"


class Step(StrEnum):
    """The stored intent: what a worker, or its successor after a crash, does next."""

    VERIFY = "verify"
    IDENTIFY = "identify"
    READ_INVENTORY = "read inventory"
    STOP_FOR_BOOT = "stop for boot"
    SET_BOOT_DEVICE = "set boot device"
    BOOT_RAMDISK = "boot ramdisk"
    AWAIT_CALLBACK = "await callback"
    PROCESS_CALLBACK = "process callback"
    STOP_RAMDISK = "stop ramdisk"
    STOP_FOR_REBOOT = "stop for reboot"
    CHANGE_POWER = "change power"


class Intent(TypedDict, total=False):
    """The terms of the work in hand."""

    in_place: bool  # An inspection that leaves the provision state as it is.
    unmanaged: bool  # We did not boot the machine, so we leave its power alone.
    with_ramdisk: bool  # Whatever its inspect interface is.
    discovered: bool
    reapplying: bool
    soft: bool  # Ask the operating system to shut down.
    timeout: int
    power_on_at: str  # Its turn, as an ISO time.


AWAITING_CALLBACK = (Step.BOOT_RAMDISK, Step.AWAIT_CALLBACK)
HAS_CALLED_BACK = (Step.PROCESS_CALLBACK, Step.STOP_RAMDISK)
POWER_FAILURE = "power failure"  # The one fault.
