"""Providers' traits. Those that an operator adds outlast the reports of a provider's keeper."""

from collections import defaultdict
from collections.abc import Set

import sqlalchemy as sa

from rackwright_common.db.columns import Row
from scheduler.ledger import names, providers, stamps
from scheduler.tables import provider_traits
from scheduler.tables import providers as provider_table


def of(conn: sa.Connection, provider_uuid: str) -> set[str]:
    return set(_held(conn, provider_uuid))


def report(conn: sa.Connection, provider_uuid: str, traits: Set[str]) -> None:
    """For a provider's keeper: replace the traits that it reported before."""
    stamps.lock(conn)
    held = _held(conn, provider_uuid)
    names.TRAITS.add_missing(conn, traits - held.keys())
    gone = {trait for trait, reported in held.items() if reported} - traits
    _change(conn, provider_uuid, traits - held.keys(), gone, reported=True)


def replace(conn: sa.Connection, provider_uuid: str, traits: Set[str]) -> None:
    stamps.lock(conn)
    held = of(conn, provider_uuid)
    _change(conn, provider_uuid, traits - held, held - traits, reported=False)


def by_root(conn: sa.Connection, root_uuid: str | None = None) -> dict[str, list[Row]]:
    """Of one tree, or of all. `reported` is true for all that a host can bring about: its devices' too."""
    of = provider_table.c
    reported = provider_traits.c.reported | (of.keeper.is_not(None) & of.parent_uuid.is_not(None))
    query = sa.select(of.root_uuid, provider_traits.c.trait, reported.label("reported")).join(provider_traits)
    found = defaultdict[str, list[Row]](list)
    for row in conn.execute(query.where(of.root_uuid == root_uuid) if root_uuid else query):
        found[row.root_uuid].append(row)
    return found


def _held(conn: sa.Connection, provider_uuid: str) -> dict[str, bool]:
    rows = conn.execute(sa.select(provider_traits).filter_by(provider_uuid=provider_uuid))
    return {row.trait: row.reported for row in rows}


def _change(
    conn: sa.Connection, provider_uuid: str, new: Set[str], gone: Set[str], *, reported: bool
) -> None:
    if gone:
        mine = provider_traits.delete().filter_by(provider_uuid=provider_uuid)
        conn.execute(mine.where(provider_traits.c.trait.in_(gone)))
    if new:
        rows = [{"provider_uuid": provider_uuid, "trait": trait, "reported": reported} for trait in new]
        conn.execute(provider_traits.insert(), rows)
    if new or gone:
        providers.mark_changed(conn, provider_uuid)
