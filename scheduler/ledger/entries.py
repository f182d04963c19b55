"""Changes to what consumers hold, gathered and then written together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pydantic_core
import sqlalchemy as sa

from rackwright_common.db.columns import Row
from scheduler.ledger import providers, stamps, units
from scheduler.ledger.consumers import Consumer
from scheduler.tables import allocations, consumers, inventories

Amounts = Mapping[str, Mapping[str, int]]  # By provider, then by class.

Rows = list[dict[str, object]]

# Whatever a snapshot believes, neither statement touches an inventory that it would overcommit.
_AMOUNT = sa.bindparam("amount", type_=sa.BigInteger)
_HELD = inventories.c
_ADD_USE = (
    inventories.update()
    .where(_HELD.provider_uuid == sa.bindparam("provider"), _HELD.resource_class == sa.bindparam("name"))
    .where(
        sa.or_(_AMOUNT < 0, _HELD.used + _AMOUNT <= (_HELD.total - _HELD.reserved) * _HELD.allocation_ratio)
    )
    .values(used=_HELD.used + _AMOUNT)
)
# The limits cut nothing off. They tell the planner that the rows are few, so that it uses the indexes.
_AT_ONCE = """
WITH new_consumers AS (
    INSERT INTO consumers SELECT * FROM json_populate_recordset(NULL::consumers, %(consumers)s)
), new_allocations AS (
    INSERT INTO allocations SELECT * FROM json_populate_recordset(NULL::allocations, %(allocations)s)
), raised AS (
    UPDATE resource_providers p SET generation = generation + 1
    FROM (SELECT * FROM json_to_recordset(%(raised)s) AS t(uuid text) LIMIT {most}) r WHERE p.uuid = r.uuid
), stamped AS (
    UPDATE root_stamps SET stamp = %(count)s, consumers = consumers + arrived, building = building + began
    FROM (SELECT * FROM json_to_recordset(%(roots)s) AS t(root text, arrived int, began int) LIMIT {most}) r
    WHERE root_uuid = root
)
UPDATE inventories SET used = used + amount
FROM (SELECT * FROM json_to_recordset(%(changes)s) AS t(provider text, name text, amount int8) LIMIT {most}) c
WHERE provider_uuid = provider AND resource_class = name
    AND (amount < 0 OR used + amount <= (total - reserved) * allocation_ratio)
"""
_DELETES = (
    allocations.delete().where(allocations.c.consumer_uuid == sa.bindparam("consumer")),
    consumers.delete().where(consumers.c.uuid == sa.bindparam("consumer")),
)


class Overcommitted(Exception):
    """What was found to fit does not."""


class Entries:
    """Use it under the ledger's lock."""

    def __init__(self) -> None:
        self.growth: Counter[tuple[str, str]] = Counter()  # By provider and class.
        self._leaving: Rows = []
        self._consumers: Rows = []
        self._allocations: Rows = []
        self._roots: dict[str, tuple[int, int]] = defaultdict(lambda: (0, 0))
        self._raised: set[str] = set()

    def add(self, consumer: Consumer, amounts: Amounts, roots: Iterable[str]) -> None:
        """`roots` are those of the providers."""
        self._consumers.append(consumer._asdict())
        self._raised.update(amounts)
        for provider, held in amounts.items():
            for name, amount in held.items():
                self.growth[provider, name] += amount
                self._allocations.append(
                    {
                        "consumer_uuid": consumer.uuid,
                        "provider_uuid": provider,
                        "resource_class": name,
                        "used": amount,
                    }
                )
        self._count(consumer, 1, roots)

    def remove(self, consumer: Consumer, held: Iterable[Row], *, raise_generations: bool = False) -> None:
        self._leaving.append({"consumer": consumer.uuid})
        for row in held:
            self.growth[row.provider_uuid, row.resource_class] -= row.used
            self._count(consumer, 0, [row.root_uuid])
            if raise_generations:
                self._raised.add(row.provider_uuid)
        self._count(consumer, -1, ())

    def write(self, conn: sa.Connection) -> None:
        if self._leaving:
            for statement in _DELETES:
                conn.execute(statement, self._leaving)
        changes: Rows = [
            {"provider": key[0], "name": key[1], "amount": n} for key, n in self.growth.items() if n
        ]
        write = self._write_at_once if conn.dialect.name == "postgresql" else self._write_each
        if write(conn, changes) != len(changes):
            raise Overcommitted
        units.note_release(
            conn, [uuid for (uuid, _), n in self.growth.items() if n < 0 and uuid not in self._roots]
        )

    def _write_each(self, conn: sa.Connection, changes: Rows) -> int:
        if self._consumers:
            conn.execute(consumers.insert(), self._consumers)
            conn.execute(allocations.insert(), self._allocations)
        providers.raise_generation(conn, self._raised)
        if self._roots:
            stamps.mark_usage(conn, self._roots)
        return conn.execute(_ADD_USE, changes).rowcount if changes else 0

    def _write_at_once(self, conn: sa.Connection, changes: Rows) -> int:
        """The same in one round trip, and with no work in the driver for each row."""
        lists = {
            "consumers": self._consumers,
            "allocations": self._allocations,
            "changes": changes,
            "raised": [{"uuid": uuid} for uuid in self._raised],
            "roots": [{"root": root, "arrived": a, "began": b} for root, (a, b) in self._roots.items()],
        }
        most = 1 << max(len(changes), len(self._raised), len(self._roots)).bit_length()
        values = {name: pydantic_core.to_json(rows).decode() for name, rows in lists.items()}
        statement = _AT_ONCE.format(most=most)
        return conn.exec_driver_sql(statement, {**values, "count": stamps.lock(conn)}).rowcount

    def _count(self, consumer: Consumer, sign: int, roots: Iterable[str]) -> None:
        for root in {*roots, consumer.host_uuid or ""}:
            arrived, began = self._roots[root]
            here = sign * (root == consumer.host_uuid)
            self._roots[root] = arrived + here, began + here * consumer.building
