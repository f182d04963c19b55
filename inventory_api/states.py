"""The names of a node's states. Provision and power states are Ironic's; steps are our own."""

from enum import StrEnum
from typing import Any, TypedDict


class Provision(StrEnum):
    ENROLL = "enroll"
    VERIFYING = "verifying"
    MANAGEABLE = "manageable"
    INSPECTING = "inspecting"
    INSPECT_WAIT = "inspect wait"
    INSPECT_FAILED = "inspect failed"
    AVAILABLE = "available"
    DEPLOYING = "deploying"
    DEPLOY_WAIT = "wait call-back"
    DEPLOY_FAILED = "deploy failed"
    ACTIVE = "active"
    CLEANING = "cleaning"
    CLEAN_WAIT = "clean wait"
    CLEAN_FAILED = "clean failed"
    ADOPTING = "adopting"
    ADOPT_FAILED = "adopt failed"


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
    # Deploying and cleaning.
    STOP_MACHINE = "stop machine"
    SET_RAMDISK_BOOT = "set ramdisk boot"
    START_RAMDISK = "start ramdisk"
    AWAIT_RAMDISK = "await ramdisk"
    CHECK_MACHINE = "check machine"
    WRITE_IMAGE = "write image"
    ADD_BOOT_ENTRY = "add boot entry"
    ERASE = "erase"
    FLUSH_DISKS = "flush disks"
    FETCH_LOGS = "fetch logs"
    LEAVE_RAMDISK = "leave ramdisk"
    POWER_OFF = "power off"
    EJECT_MEDIA = "eject media"
    SET_DISK_BOOT = "set disk boot"
    START_SYSTEM = "start system"


class Contact(TypedDict):
    """What a ramdisk's heartbeat has told."""

    url: str
    certificate: str | None
    address: str
    api: str  # The URL under which it reached us.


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
    media_key: str  # The secret in the URL of the virtual CD that was inserted.
    then_deploy: bool  # A rule has ordered a deploy, for when the BMC is verified.
    # Deploying and cleaning.
    plan: list[str]  # The steps after this one.
    erasures: list[str]  # The ramdisk's clean steps that are left.
    wipes: bool  # Whether they began with one that erases disks.
    skipped: list[str]  # The disks to leave alone.
    boots: int
    contact: Contact
    commands: int  # How many of the ramdisk's commands belong to earlier steps.
    silent_since: str
    disk: dict[str, Any]  # The one chosen: its name, a description, and what to remember of it.
    uefi: bool
    boot_mac: str | None
    failure: str  # It is only tidying up.


AWAITING_CALLBACK = (Step.BOOT_RAMDISK, Step.AWAIT_CALLBACK)
HAS_CALLED_BACK = (Step.PROCESS_CALLBACK, Step.STOP_RAMDISK)
POWER_FAILURE, CLEAN_FAILURE = "power failure", "clean failure"  # The faults.

DEPLOYING = (Provision.DEPLOYING, Provision.DEPLOY_WAIT)
CLEANING = (Provision.CLEANING, Provision.CLEAN_WAIT)
AWAITING_RAMDISK = (Step.START_RAMDISK, Step.AWAIT_RAMDISK)
COMMANDING_RAMDISK = (
    *(Step.CHECK_MACHINE, Step.WRITE_IMAGE, Step.ADD_BOOT_ENTRY, Step.ERASE),
    *(Step.FLUSH_DISKS, Step.FETCH_LOGS, Step.LEAVE_RAMDISK),
)
