"""The names of resource classes and traits: the standard ones, and any that starts with CUSTOM_."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated

import os_resource_classes
import os_traits
from pydantic import AfterValidator

from rackwright_common.errors import did_you_mean

STANDARD_CLASSES = {name: number for number, name in enumerate(os_resource_classes.STANDARDS)}
STANDARD_TRAITS = frozenset(os_traits.get_traits())
HOST_CLASSES = "VCPU", "MEMORY_MB", "DISK_GB"  # What a host offers itself, and not through a device.
SHARES = "MISC_SHARES_VIA_AGGREGATE"
DISABLED = "COMPUTE_STATUS_DISABLED"
RUNS_GUESTS = "COMPUTE_IMAGE_TYPE_QCOW2"
CUSTOM = re.compile(r"CUSTOM_[A-Z0-9_]{1,248}")
_BULK = re.compile(r"[VP]CPU|.*_[MG]B|NET_(BW|PACKET_RATE)_.*")


def resource_class(name: str) -> str:
    """Raises ValueError, as a pydantic validator must."""
    return _known(name, "resource class", STANDARD_CLASSES)


def trait(name: str) -> str:
    return _known(name, "trait", STANDARD_TRAITS)


def is_countable(resource_class: str) -> bool:
    """Whether one ask may be met by several providers: true of GPUs, but not of CPUs, memory or disk."""
    return not _BULK.fullmatch(resource_class)


def in_standard_order(classes: Iterable[str]) -> list[str]:
    return sorted(classes, key=lambda name: (STANDARD_CLASSES.get(name, len(STANDARD_CLASSES)), name))


def _known(name: str, kind: str, standard: Collection[str]) -> str:
    if name in standard or CUSTOM.fullmatch(name):
        return name
    hint = did_you_mean("PGPU" if name.upper() == "GPU" else name.upper(), standard)
    if kind == "trait" and not hint:
        hint = " 'rackwright status' shows each GPU model's."
    raise ValueError(f"the {kind} {name[:80]} is neither standard nor of the form CUSTOM_UPPER_CASE.{hint}")


ResourceClass = Annotated[str, AfterValidator(resource_class)]
Trait = Annotated[str, AfterValidator(trait)]
