"""The resource classes and traits that exist: the standard ones, and the custom ones that were made."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from rackwright_common.errors import Conflict, Invalid, NotFound, did_you_mean
from scheduler import vocabulary
from scheduler.ledger import stamps
from scheduler.tables import (
    allocations,
    custom_classes,
    custom_traits,
    inventories,
    provider_traits,
    providers,
)

_AT_ONCE = 500


@dataclass(frozen=True)
class Names:
    kind: str
    standard: Collection[str]
    custom: sa.Table
    uses: sa.Column[str]
    in_use: str
    missing: str

    def customs(self, conn: sa.Connection) -> list[str]:
        return sorted(conn.scalars(sa.select(self.custom.c.name)))

    def listing(self, conn: sa.Connection) -> list[str]:
        return [*self.standard, *self.customs(conn)]

    def used(self, conn: sa.Connection) -> set[str]:
        return set(conn.scalars(sa.select(self.uses).distinct()))

    def unknown(self, conn: sa.Connection, names: Iterable[str]) -> list[str]:
        others = {name for name in names if name not in self.standard}
        query = sa.select(self.custom.c.name)
        if 0 < len(others) <= _AT_ONCE:
            query = query.where(self.custom.c.name.in_(others))
        return sorted(others.difference(conn.scalars(query) if others else ()))

    def require(self, conn: sa.Connection, names: Iterable[str], lead: str = "") -> None:
        if unknown := self.unknown(conn, names):
            listed = ", ".join(name[:255] for name in unknown[:20])
            raise Invalid(f"{lead}{self.missing} {listed}.{did_you_mean(unknown[0], self.listing(conn))}")

    def require_one(self, conn: sa.Connection, name: str) -> None:
        if self.unknown(conn, [name]):
            raise NotFound(f"{self.missing} {name[:255]}.")

    def add_missing(self, conn: sa.Connection, names: Iterable[str]) -> bool:
        """Says whether any was new."""
        stamps.lock(conn)
        if new := self.unknown(conn, names):
            conn.execute(self.custom.insert(), [{"name": name} for name in new])
            stamps.mark_catalog(conn)
        return bool(new)

    def delete(self, conn: sa.Connection, name: str) -> None:
        self._require_custom(conn, name, "delete")
        if conn.execute(sa.select(self.uses).where(self.uses == name).limit(1)).first():
            raise Conflict(self.in_use.format(name))
        conn.execute(self.custom.delete().filter_by(name=name))
        stamps.mark_catalog(conn)

    def _require_custom(self, conn: sa.Connection, name: str, verb: str) -> None:
        stamps.lock(conn)
        if name in self.standard:
            raise Invalid(f"Cannot {verb} standard {self.kind} {name}.")
        self.require_one(conn, name)


class _Classes(Names):
    def rename(self, conn: sa.Connection, old: str, new: str) -> None:
        self._require_custom(conn, old, "update")
        if new == old:
            return
        if not self.add_missing(conn, [new]):
            raise Conflict(f"Resource class already exists: {new}.")
        offering = sa.select(providers.c.root_uuid).join(inventories).filter_by(resource_class=old).distinct()
        stamps.mark_all_revised(conn, conn.scalars(offering).all())
        for table in (inventories, allocations):
            conn.execute(table.update().filter_by(resource_class=old).values(resource_class=new))
        self.delete(conn, old)


CLASSES = _Classes(
    "resource class",
    vocabulary.STANDARD_CLASSES,
    custom_classes,
    inventories.c.resource_class,
    in_use="Error in delete resource class {}: Class is in use in inventory.",
    missing="No such resource class",
)
TRAITS = Names(
    "trait",
    dict.fromkeys(sorted(vocabulary.STANDARD_TRAITS)),
    custom_traits,
    provider_traits.c.trait,
    in_use="The trait {} is in use by a resource provider.",
    missing="No such trait(s):",
)
