"""The names of resource classes and traits: the standard ones, and any that starts with CUSTOM_."""

import re
from collections.abc import Collection
from typing import Annotated

import os_resource_classes
import os_traits
from pydantic import AfterValidator

from rackwright_common.errors import did_you_mean

STANDARD_CLASSES = frozenset(os_resource_classes.STANDARDS)
STANDARD_TRAITS = frozenset(os_traits.get_traits())
_CUSTOM = re.compile(r"CUSTOM_[A-Z0-9_]{1,248}")


def resource_class(name: str) -> str:
    """Raises ValueError, as a pydantic validator must."""
    return _known(name, "resource class", STANDARD_CLASSES)


def trait(name: str) -> str:
    return _known(name, "trait", STANDARD_TRAITS)


def _known(name: str, kind: str, standard: Collection[str]) -> str:
    if name in standard or _CUSTOM.fullmatch(name):
        return name
    hint = did_you_mean(name.upper(), standard)
    raise ValueError(f"the {kind} {name[:80]} is neither standard nor of the form CUSTOM_UPPER_CASE.{hint}")


ResourceClass = Annotated[str, AfterValidator(resource_class)]
Trait = Annotated[str, AfterValidator(trait)]
