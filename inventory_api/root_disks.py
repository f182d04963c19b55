"""Which disk a machine's system goes on. Inspection and deploy choose alike."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from pydantic import Field

from rackwright_common.errors import Invalid
from rackwright_common.http.models import LenientInput

GIB = 2**30


class Disk(LenientInput):
    """As ironic-python-agent lists it. Each field is also a hint."""

    name: str = ""
    size: Annotated[int, Field(ge=0, lt=2**63)] = 0
    model: str = ""
    vendor: str = ""
    serial: str = ""
    wwn: str = ""
    wwn_with_extension: str = ""
    wwn_vendor_extension: str = ""
    rotational: bool | None = None
    hctl: str = ""
    by_path: str = ""
    tran: str = ""


AnyDisk = TypeVar("AnyDisk", bound=Disk)
_HINTS = tuple(Disk.model_fields)


def by_hints(disks: Sequence[AnyDisk], hints: object, where: str) -> AnyDisk:
    """The first that fits. `where` names the hints in errors."""
    if chosen := next((disk for disk in disks if fits(disk, hints, where)), None):
        return chosen
    raise Invalid(f"No disk fits the root_device hints {hints} in {where}. The machine has: {listed(disks)}.")


def by_default(disks: Sequence[AnyDisk]) -> AnyDisk | None:
    """As the ramdisk itself would."""
    return min((disk for disk in disks if disk.size >= 4 * GIB), key=lambda d: (d.size, d.name), default=None)


def listed(disks: Sequence[Disk]) -> str:
    described = (f"{disk.name} ({disk.size // GIB} GiB, serial {disk.serial or '-'})" for disk in disks[:20])
    return ", ".join(described) or "none"


def check(hints: object, where: str) -> None:
    for name, hint in _items(hints, where):
        _matches(name, {"size": GIB, "rotational": False}.get(name, "text"), hint, where)


def fits(disk: Disk, hints: object, where: str) -> bool:
    return all(_matches(name, getattr(disk, name), hint, where) for name, hint in _items(hints, where))


def _items(hints: object, where: str) -> list[tuple[str, str]]:
    if not isinstance(hints, dict) or not hints.keys() <= set(_HINTS):
        raise Invalid(f"{where} must be an object with keys among {', '.join(_HINTS)}.")
    return [(name, str(hint).strip()) for name, hint in hints.items()]


def _matches(name: str, value: Any, hint: str, where: str) -> bool:
    from oslo_utils import specs_matcher, strutils

    try:
        if name == "rotational":
            return value is strutils.bool_from_string(hint, strict=True)
        if name == "size":
            return bool(
                specs_matcher.match(str(value // GIB), hint if hint[:1] in "=<>!" else f"== {float(hint)}")
            )
        # The matcher splits at spaces, which models have.
        operator, _, rest = hint.lower().partition(" ")
        if operator not in specs_matcher.op_methods:
            return bool(value.lower() == unquote(hint).lower())
        operands = [unquote(part).strip().replace(" ", "%20") for part in rest.split(operator)]
        spec = " ".join(f"{operator} {operand}" for operand in operands)
        return bool(value and specs_matcher.match(value.lower().replace(" ", "%20"), spec))
    except (ValueError, TypeError, SyntaxError):
        raise Invalid(f"{where}.{name}: {hint[:255]} is not a usable hint.") from None
