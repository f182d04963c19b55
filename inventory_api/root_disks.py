"""Which disk a machine's system goes on. Inspection and deploy choose alike."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar
from urllib.parse import unquote

from rackwright_common.errors import Invalid

GIB = 2**30
HINTS = (
    *("name", "size", "model", "vendor", "serial", "wwn", "wwn_with_extension", "wwn_vendor_extension"),
    *("rotational", "hctl", "by_path", "tran"),
)


class Described(Protocol):
    """It has an attribute for each hint."""

    name: str
    size: int
    serial: str


Disk = TypeVar("Disk", bound=Described)


def by_hints(disks: Sequence[Disk], hints: object, where: str) -> Disk:
    """The first that fits. `where` names the hints in errors."""
    if chosen := next((disk for disk in disks if fits(disk, hints, where)), None):
        return chosen
    raise Invalid(f"No disk fits the root_device hints {hints} in {where}. The machine has: {listed(disks)}.")


def by_default(disks: Sequence[Disk]) -> Disk | None:
    """As the ramdisk itself would."""
    return min((disk for disk in disks if disk.size >= 4 * GIB), key=lambda d: (d.size, d.name), default=None)


def listed(disks: Sequence[Described]) -> str:
    described = (f"{disk.name} ({disk.size // GIB} GiB, serial {disk.serial or '-'})" for disk in disks[:20])
    return ", ".join(described) or "none"


def check(hints: object, where: str) -> None:
    for name, hint in _items(hints, where):
        _matches(name, {"size": GIB, "rotational": False}.get(name, "text"), hint, where)


def fits(disk: Described, hints: object, where: str) -> bool:
    return all(_matches(name, getattr(disk, name), hint, where) for name, hint in _items(hints, where))


def _items(hints: object, where: str) -> list[tuple[str, str]]:
    if not isinstance(hints, dict) or not hints.keys() <= set(HINTS):
        raise Invalid(f"{where} must be an object with keys among {', '.join(HINTS)}.")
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
